using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Roomcast.Server;

/// <summary>
/// Encodes a job's result as JSON, for the recording. The room must get the value that the job returned, or an error. By
/// default the serialiser drops private members and those of derived types, so this class gives it another contract.
/// </summary>
internal static class JobResults
{
    private static readonly JsonSerializerOptions Options = new()
    {
        NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals,
        TypeInfoResolver = new DefaultJsonTypeInfoResolver { Modifiers = { CopyEveryField } },
    };

    public static byte[] Encode<T>(T result)
    {
        byte[] json = JsonSerializer.SerializeToUtf8Bytes(result, Options);
        // Some collections do not come back as they were. A stack, for example, is reversed.
        return json.AsSpan().SequenceEqual(JsonSerializer.SerializeToUtf8Bytes(Decode<T>(json), Options))
            ? json
            : throw new NotSupportedException($"A job's {typeof(T)} changes when it is copied. Use arrays, lists and dictionaries in it.");
    }

    public static T Decode<T>(ReadOnlySpan<byte> json) => JsonSerializer.Deserialize<T>(json, Options)!;

    private static void CopyEveryField(JsonTypeInfo contract)
    {
        Type type = contract.Type;
        if (type == typeof(object))
        {
            throw new NotSupportedException("A job's result cannot hold a member of the type object. Declare its real type.");
        }
        if (contract.Kind != JsonTypeInfoKind.Object || Nullable.GetUnderlyingType(type) != null)
        {
            return;
        }
        contract.Properties.Clear();
        for (Type? level = type; level != null; level = level.BaseType)
        {
            foreach (FieldInfo field in level.GetFields(BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly))
            {
                JsonPropertyInfo property = contract.CreateJsonPropertyInfo(field.FieldType, level == type ? field.Name : $"{level.Name}.{field.Name}");
                property.Get = field.GetValue;
                property.Set = field.SetValue;
                contract.Properties.Add(property);
            }
        }
        if (!type.IsAbstract)
        {
            contract.CreateObject = () => RuntimeHelpers.GetUninitializedObject(type);
        }
        contract.OnSerializing = value =>
        {
            if (value.GetType() != type)
            {
                throw new NotSupportedException($"A job's result holds a {value.GetType()} as a {type}. Give {type} a JsonDerivedType attribute for it.");
            }
        };
    }
}
