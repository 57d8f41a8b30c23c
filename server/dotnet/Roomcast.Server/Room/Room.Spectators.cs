using System.Collections.Immutable;

namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    private ImmutableArray<PlayerId> _spectators = [];

    /// <summary>
    /// The spectators, in the order in which they joined. A spectator has a connection but no avatar, and the other
    /// clients are not told about it. The array never changes, so you may keep it.
    /// </summary>
    public ImmutableArray<PlayerId> Spectators => Refresh(ref _spectators, Native.rc_spectators(Scope));

    /// <summary>
    /// Sets how many spectators the room admits, in addition to its players. The default is zero. The hook
    /// <c>JoinsAsSpectator</c> decides who is one.
    /// </summary>
    public void SetMaxSpectators(int max) => Native.rc_set_max_spectators(Scope, checked((uint)max));

    /// <summary>Returns true if an id belongs to a spectator.</summary>
    public bool IsSpectator(PlayerId player) => Viewpoint(player) != null;

    /// <summary>Returns the place from which a spectator watches. It starts at the origin.</summary>
    public Vector3? Viewpoint(PlayerId spectator)
    {
        Vector3 position;
        return Native.rc_viewpoint(Scope, spectator, &position) ? position : null;
    }

    /// <summary>Sets the place from which a spectator watches. It decides which sectors the spectator sees.</summary>
    public bool SetViewpoint(PlayerId spectator, Vector3 position) => Native.rc_set_viewpoint(Scope, spectator, position);
}
