using System;
using System.Collections.Generic;
using System.Numerics;
using Everything;

namespace Roomcast.SchemaTests
{
    /// <summary>Checks the guarantees of the C# codec that a comparison with Rust cannot show.</summary>
    static class Checks
    {
        static readonly C_Ranged Valid = new C_Ranged { Fixed = 7, Large = 10, Share = 0.1f, Facing = Quaternion.Identity };

        public static void Run()
        {
            AValueThatDoesNotFitIsRefusedAndNothingIsWritten();
            TypesCarryTheirIdsChannelsAndDirections();
            NumbersAndFieldsAreReadAndWrittenWithoutAllocating();
            ListsAndMapsEncodeTheirItems();
            ANewEntityHasItsDefaults();
        }

        static void Equal<T>(T actual, T expected)
        {
            if (!Equals(actual, expected)) throw new InvalidOperationException($"expected {expected}, got {actual}");
        }

        static void AValueThatDoesNotFitIsRefusedAndNothingIsWritten()
        {
            var writer = new BitWriter();
            var gap = Valid;
            var large = Valid;
            var nan = Valid;
            var zeroRotation = Valid;
            gap.Gaps = (Gaps)1;
            large.Large = ulong.MaxValue;
            nan.Share = float.NaN;
            zeroRotation.Facing = default;
            Equal(Codec.Encode(gap, writer), InvalidValue.OutOfRange);
            Equal(Codec.Encode(large, writer), InvalidValue.OutOfRange);
            Equal(Codec.Encode(nan, writer), InvalidValue.NotFinite);
            Equal(Codec.Encode(zeroRotation, writer), InvalidValue.OutOfRange);
            Equal(Codec.Encode(default(Exact), writer), InvalidValue.OutOfRange);
            Equal(Codec.Encode(new S_Nested { Cards = new List<int>(new int[6]) }, writer), InvalidValue.TooLong);
            Equal(Codec.Encode(new Tagged { Tag = new string('한', 9) }, writer), InvalidValue.TooLong);
            Equal(writer.Position, 0);
            Equal(Codec.Encode(default(S_Nested), writer), InvalidValue.None);
        }

        static void TypesCarryTheirIdsChannelsAndDirections()
        {
            IMessageToServer ranged = Valid;
            ICallToServer<DealResult> deal = default(Deal);
            Equal(((int)ranged.Id, ranged.Channel, ranged is IMessageToClient), (2, Channel.Newest, false));
            Equal(((int)deal.Id, deal.Timeout.TotalMilliseconds), (1, 1500.0));
            Equal(((ICallToClient<ConfirmResult>)default(Confirm)).Id, 2);
            Equal((Board.Kind.Audience, Board.Kind.Everywhere), (Audience.Team, true));
            Equal(Monster.Kind.ComponentMask(Audience.Owner), Monster.Debt.ComponentMask);
            Equal(Monster.Debt.ComponentMask, 1UL << 9);
            Equal(Awkward.Protocol.Schema.Name, "a \"quoted\" \\ name */ {");
            Equal(Awkward.괴물.체력.Kind.Name, "괴물");
        }

        static void ListsAndMapsEncodeTheirItems()
        {
            var writer = new BitWriter();
            Awkward.ListField.Reader.Key.Write(writer, Awkward.색깔.Number);
            Equal(Awkward.ListField.Reader.Key.TryRead(new ArraySegment<byte>(writer.Buffer, 0, writer.Length), out Awkward.색깔 key), true);
            Equal(key, Awkward.색깔.Number);
            Awkward.ListField.Reader.Key.Write(writer, default);
            Equal(writer.Error, InvalidValue.OutOfRange);
            Equal(Awkward.ListField.Kind_.ToString(), "ListField.Kind");
            Equal(((IStruct)default(Awkward.IStruct)).Name, "IStruct");
        }

        static void ANewEntityHasItsDefaults()
        {
            var components = new uint[Awkward.ListField.Kind.ComponentCount];
            for (int i = 0; i < components.Length; i++) components[i] = Awkward.ListField.Kind.InitialComponent(i);
            Equal(Awkward.ListField.Initial.Read(components, 0, default).ToString(), "\"\\ 괴물");
            Equal(Awkward.ListField.Default.Read(components, 0, default), Awkward.색깔.Number);
            Equal(Awkward.ListField.New.Read(components, 0, default), 5_000_000_000UL);
            Equal(Awkward.ListField.Uint.Read(components, 0, default), new Vector3(1, 2, 3));
        }

        static void NumbersAndFieldsAreReadAndWrittenWithoutAllocating()
        {
            var writer = new BitWriter();
            var components = new uint[Monster.Kind.ComponentCount];
            var at = new Moment(default, 0, 30);
            int title = Monster.Kind.FirstComponent(Monster.Title.Index);
            components[title] = 2;
            components[title + 1] = 'h' | 'i' << 8;
            var text = new char[Label.MaxBytes];
            long before = 0;
            for (int round = 0; round < 1000; round++)
            {
                if (round == 100) before = GC.GetAllocatedBytesForCurrentThread();
                writer.Clear();
                Codec.Encode(Valid, writer);
                Codec.TryDecode(writer.Buffer, 0, writer.Length, out C_Ranged _);
                Monster.Kind.Position(components, 0, at);
                Monster.Tumble.Read(components, 0, at);
                Monster.Mate.Read(components, 0, at);
                Monster.Gaps.Read(components, 0, at);
                Monster.Title.Read(components, 0, at).CopyTo(text);
            }
            Equal(GC.GetAllocatedBytesForCurrentThread() - before, 0);
            Equal(new string(text, 0, 2), "hi");
        }
    }
}
