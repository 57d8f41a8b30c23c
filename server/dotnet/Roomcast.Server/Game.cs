using System.ComponentModel;
using System.Runtime.InteropServices;
using System.Text;

namespace Roomcast.Server;

/// <summary>
/// The rules of one room. Derive from the generated class <c>GameBase</c>, which adds a handler for each message and
/// call, and set the room up in your constructor.
/// </summary>
/// <remarks>
/// The server calls the virtual methods, which are named hooks, on the room's thread. So a hook must not block. An
/// exception in a hook closes this room, and no other. A hook that returns a <see cref="Refusal"/> allows the request
/// with <see cref="Refusal.None"/>, and the client receives any other value. If the game implements
/// <see cref="IDisposable"/>, it is disposed of after the room's last hook, also after a handover.
/// </remarks>
public abstract class Game
{
    /// <summary>Creates the game of the room that is opening.</summary>
    protected Game() => Room = Room.Opening
        ?? throw new InvalidOperationException("Create a game only in the function that you pass to the App.");

    /// <summary>The game's room.</summary>
    public Room Room { get; }

    /// <summary>
    /// Called before <see cref="RefuseJoin"/>. Return true to make the client a spectator, for which
    /// <see cref="Room.SetMaxSpectators"/> must leave a place. The hooks for joining and leaving run for spectators too.
    /// </summary>
    protected virtual bool JoinsAsSpectator(ulong clientId, ReadOnlySpan<byte> userData) => false;

    /// <summary>
    /// Called when another room wants to <see cref="Room.TransferGroup">transfer a group</see> here, and this room has places
    /// for it. Return text to keep the whole group where it is. <see cref="RefuseJoin"/> still runs for each member, but a
    /// member that it refuses is disconnected.
    /// </summary>
    protected virtual string? RefuseGroup(ReadOnlySpan<ulong> clientIds, ReadOnlySpan<byte> userData) => null;

    /// <summary>Called when a player asks to join. Return text to refuse the player. Its client receives the text.</summary>
    protected virtual string? RefuseJoin(Joiner joiner) => null;

    /// <summary>Called when a player joins. Its entity has its saved fields, and no client has been told about it yet.</summary>
    protected virtual void OnJoin(Joiner joiner) { }

    /// <summary>
    /// Called when a player leaves, even after an exception has closed the room. The client's next join waits for the
    /// jobs that this hook starts. It is not called in a handover, because the player stays in the room.
    /// </summary>
    protected virtual void OnLeave(PlayerId player, DisconnectReason reason) { }

    /// <summary>Called when a player's connection is lost, and its grace period begins.</summary>
    protected virtual void OnAway(PlayerId player) { }

    /// <summary>
    /// Called when a player connects again with a new token. If this returns false, the player leaves and joins again.
    /// By default, the player resumes unless the token has new user data.
    /// </summary>
    protected virtual bool AllowResume(Joiner joiner) => !joiner.HasNewUserData;

    /// <summary>
    /// Called when a player who was away has reconnected, or has arrived after a handover. The messages that it missed were
    /// dropped.
    /// </summary>
    protected virtual void OnResume(PlayerId player) { }

    /// <summary>Called when a player asks to move, within the bounds and the speed limit. You may change the position.</summary>
    protected virtual Refusal AllowMove(PlayerId player, ref Vector3 position) => Refusal.None;

    /// <summary>Called when a player asks to play an effect, and every other check has passed.</summary>
    protected virtual Refusal AllowEffect(PlayerId player, string name, Vector3 position) => Refusal.None;

    /// <summary>
    /// Called when a player spawns an entity, as the schema allows. The entity already has its owner and its first
    /// values, and no client has been told about it yet.
    /// </summary>
    protected virtual Refusal AllowSpawn(PlayerId player, NetworkEntityId entity) => Refusal.None;

    /// <summary>
    /// Called before a player sets a field of its own entity, as the schema allows. It is also called for each first
    /// value of an entity that a player spawns.
    /// </summary>
    protected virtual Refusal AllowSet(PlayerId player, NetworkEntityId entity, FieldChange change) => Refusal.None;

    /// <summary>Called before a player despawns its own entity, as the schema allows.</summary>
    protected virtual Refusal AllowDespawn(PlayerId player, NetworkEntityId entity) => Refusal.None;

    /// <summary>Called before a player takes, hands over or releases an entity, as the schema allows.</summary>
    protected virtual Refusal AllowOwner(PlayerId player, NetworkEntityId entity, PlayerId? newOwner) => Refusal.None;

    /// <summary>Called once in each tick. The players receive the world as it is after the tick.</summary>
    protected virtual void OnTick() { }

    /// <summary>Called when players have come near a sector or have left it. Add its spawners when it loads.</summary>
    protected virtual void OnSector(Sector sector, SectorChange change) { }

    /// <summary>Called when a spawner has put a monster in its sector. No client has received the monster yet.</summary>
    protected virtual void OnMonsterSpawned(NetworkEntityId monster, Sector sector) { }

    /// <summary>Called when the server starts a graceful shutdown, unless the room is handed over.</summary>
    protected virtual void OnDrain() { }

    /// <summary>Called when the room closes, after every player has left. It runs even after an exception, but not in a handover.</summary>
    protected virtual void OnClose() { }

    /// <summary>
    /// Returns a hash of the game's own state, which <c>replay --verify</c> compares in each tick. It cannot use the
    /// room. Do not use <see cref="HashCode"/> or a string's hash code, which differ in each process.
    /// </summary>
    protected virtual ulong Digest() => 0;

    /// <summary>Calls the handler of a message. Generated code implements this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected abstract Refusal DispatchMessage(Request request);

    /// <summary>Calls the handler of a call. Generated code implements this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected abstract Refusal DispatchCall(Request request);

    /// <summary>Calls <c>OnTopicMessage</c>. Generated code overrides this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected virtual void DispatchTopicMessage(Request request, string topic) { }

    /// <summary>Calls <c>AllowDirectMessage</c>. Generated code overrides this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected virtual bool DispatchDirectMessage(Request request, PlayerId player) => true;

    /// <summary>Calls <c>OnBackendCall</c>. Generated code overrides this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected virtual Refusal DispatchBackendCall(Request request) => Refusal.Unknown;

    /// <summary>Calls <c>OnSave</c>. Generated code overrides this method if the schema's room has a state.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected virtual void DispatchSave() => throw new InvalidOperationException("The game is from another schema than the app.");

    /// <summary>Passes the result of <c>OnSave</c> to the room. Only generated code uses this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected static void EncodeState<T>(T state) where T : struct, IValue => Room.EncodeState(state);

    /// <summary>Returns the state that the room has opened with. Only generated code uses this method.</summary>
    [EditorBrowsable(EditorBrowsableState.Never)]
    protected T? DecodeState<T>() where T : struct, IValue => Room.DecodeState<T>();

    internal void Dispatch(ref Hook hook, ArraySegment<byte> bytes)
    {
        switch (hook.kind)
        {
            case HookKind.JoinsAsSpectator:
                hook.id = JoinsAsSpectator(hook.number, bytes) ? 1u : 0u;
                break;
            case HookKind.AllowGroup:
                int idBytes = (int)hook.id * sizeof(ulong);
                string? objection = RefuseGroup(MemoryMarshal.Cast<byte, ulong>(bytes.AsSpan(0, idBytes)), bytes.AsSpan(idBytes));
                // What the hook has posted may use the reply, so it runs first.
                Room.RunPosted();
                if (objection != null)
                {
                    Native.SetReply(objection);
                    hook.refusal = Refusal.NotAllowed;
                }
                break;
            case HookKind.Join:
                var joiner = new Joiner(hook.player, hook.number, bytes.ToArray()) { SchemaVersion = hook.schema_version, HasSave = hook.id == 1 };
                string? why = RefuseJoin(joiner);
                if (why == null)
                {
                    OnJoin(joiner);
                }
                // A player whose load has not started must not play, or be saved, with default values.
                bool hasStartedJobs = Room.RunPosted();
                if (why != null || !hasStartedJobs)
                {
                    Native.SetReply(why ?? "the server is busy; try again later");
                    hook.refusal = Refusal.NotAllowed;
                }
                break;
            case HookKind.Leave:
                OnLeave(hook.player, (DisconnectReason)hook.id);
                break;
            case HookKind.Away:
                OnAway(hook.player);
                break;
            case HookKind.AllowResume:
                bool isAllowed = AllowResume(
                    new Joiner(hook.player, hook.number, bytes.ToArray()) { SchemaVersion = hook.schema_version, HasNewUserData = hook.id == 0 });
                hook.refusal = isAllowed ? Refusal.None : Refusal.NotAllowed;
                break;
            case HookKind.Resume:
                OnResume(hook.player);
                break;
            case HookKind.AllowMove:
                hook.refusal = AllowMove(hook.player, ref hook.position);
                break;
            case HookKind.AllowEffect:
                hook.refusal = AllowEffect(hook.player, Room.EffectName(bytes), hook.position);
                break;
            case HookKind.AllowSpawn:
                hook.refusal = AllowSpawn(hook.player, hook.entity);
                break;
            case HookKind.AllowSet:
                hook.refusal = AllowSet(hook.player, hook.entity, new FieldChange(bytes));
                break;
            case HookKind.AllowDespawn:
                hook.refusal = AllowDespawn(hook.player, hook.entity);
                break;
            case HookKind.AllowOwner:
                hook.refusal = AllowOwner(hook.player, hook.entity, hook.owner.OrNull());
                break;
            case HookKind.Message:
                hook.refusal = DispatchMessage(new Request(Room, hook, bytes));
                break;
            case HookKind.Call:
                hook.refusal = DispatchCall(new Request(Room, hook, bytes));
                break;
            case HookKind.BackendCall:
                hook.refusal = DispatchBackendCall(new Request(Room, hook, bytes));
                break;
            case HookKind.TopicMessage:
                int nameBytes = (int)hook.number;
                DispatchTopicMessage(new Request(Room, hook, bytes[nameBytes..]), Encoding.UTF8.GetString(bytes[..nameBytes]));
                break;
            case HookKind.AllowDirectMessage:
                hook.refusal = DispatchDirectMessage(new Request(Room, hook, bytes), hook.player) ? Refusal.None : Refusal.NotAllowed;
                break;
            case HookKind.Tick:
                OnTick();
                break;
            case HookKind.Sector:
                OnSector(hook.sector, (SectorChange)hook.id);
                break;
            case HookKind.MonsterSpawned:
                OnMonsterSpawned(hook.entity, hook.sector);
                break;
            case HookKind.Drain:
                OnDrain();
                break;
            case HookKind.Close:
                OnClose();
                break;
            case HookKind.Save:
                DispatchSave();
                break;
            case HookKind.Digest:
                hook.number = Digest();
                break;
        }
    }
}
