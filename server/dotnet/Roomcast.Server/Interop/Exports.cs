using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

namespace Roomcast.Server.Interop;

/// <summary>
/// The functions that the native library calls. An exception that left one of them would end the process, so each
/// catches every exception, and stores its text as the reply.
/// </summary>
internal static unsafe class Exports
{
    public static void Register()
    {
        var callbacks = new Callbacks
        {
            hook = &RunHook,
            create_worker = &CreateWorker,
            run_job = &RunJob,
            migrate = &Migrate,
            check_options = &CheckOptions,
            bot = &RunBot,
            release = &Release,
        };
        Native.rc_set_callbacks(&callbacks);
    }

    /// <summary>Returns a handle that keeps an object alive, until the native library releases it.</summary>
    public static nint Share(object target) => GCHandle.ToIntPtr(GCHandle.Alloc(target));

    private static object Find(nint handle) => GCHandle.FromIntPtr(handle).Target!;

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static bool RunHook(nint handle, Scope* scope, Hook* hook)
    {
        object target = Find(handle);
        Room room = target as Room ?? new Room((RunningApp)target, hook->bytes.ToText());
        try
        {
            room.RunHook(scope, ref *hook);
            return true;
        }
        catch (Exception error)
        {
            room.App.OnRoomFailed?.Invoke(error);
            return Fail(error);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static nint CreateWorker(nint factory)
    {
        try
        {
            return Share(new Worker(((Func<object?>)Find(factory))()));
        }
        catch (Exception error)
        {
            Fail(error);
            return 0;
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static bool RunJob(nint job, nint worker)
    {
        try
        {
            Native.SetReply(((IJob)Find(job)).Run(((Worker)Find(worker)).Resource));
            return true;
        }
        catch (Exception error)
        {
            return Fail(error);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static bool Migrate(nint migration, Bytes json)
    {
        try
        {
            JsonObject save = JsonNode.Parse(json.Items<byte>())!.AsObject();
            ((Action<JsonObject>)Find(migration))(save);
            Native.SetReply(save.ToJsonString());
            return true;
        }
        catch (Exception error)
        {
            return Fail(error);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static bool CheckOptions(nint check, ulong clientId, Bytes roomType, Bytes options, bool* isRefused)
    {
        try
        {
            string? why = ((OptionsCheck)Find(check))(clientId, new RoomOptions(roomType, options));
            *isRefused = why != null;
            Native.SetReply(why ?? "");
            return true;
        }
        catch (Exception error)
        {
            return Fail(error);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static bool RunBot(nint target, BotScope* scope, BotCall* call)
    {
        try
        {
            if (call->kind == BotCallKind.Create)
            {
                call->number = (ulong)Share(new BotDriver((BotFactory)Find(target), *call));
            }
            else
            {
                ((BotDriver)Find(target)).Run(scope, call);
            }
            return true;
        }
        catch (Exception error)
        {
            return Fail(error);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static void Release(nint handle)
    {
        object target = Find(handle);
        GCHandle.FromIntPtr(handle).Free();
        try
        {
            ((target as Worker)?.Resource as IDisposable)?.Dispose();
            (target as Room)?.DisposeOfGame();
        }
        catch (Exception error)
        {
            Console.Error.WriteLine($"A worker or a game could not be disposed of: {Describe(error)}");
        }
    }

    private static bool Fail(Exception error)
    {
        Native.SetReply(Describe(error));
        return false;
    }

    /// <summary>Returns an exception's text and stack. A game's own exception can throw while it builds that text.</summary>
    private static string Describe(Exception error)
    {
        try
        {
            return error.ToString();
        }
        catch (Exception)
        {
            return error.GetType().ToString();
        }
    }

    private sealed record Worker(object? Resource);
}
