using System.Runtime.InteropServices;

namespace Roomcast.Server;

/// <summary>The result of <see cref="PathFinder.Find"/>. Only the first two values change the path.</summary>
public enum PathResult
{
    /// <summary>The path ends at the walkable point that is nearest to the goal.</summary>
    ReachesGoal,

    /// <summary>The goal is unreachable or too far. The path ends at the nearest point that the search reached.</summary>
    Partial,

    /// <summary>Too little of this tick's budget remains. Try again in the next tick.</summary>
    OutOfBudget,

    /// <summary>The start is not near walkable ground.</summary>
    StartOffMesh,

    /// <summary>The goal is not near walkable ground.</summary>
    GoalOffMesh,
}

/// <summary>The remaining corners (waypoints) of a path. Keep one for each monster, and reuse it.</summary>
public sealed class NavPath
{
    // It is larger than the usual precision of a position, so a quantised position still reaches a corner.
    private const float ArrivalMetres = 0.05f;

    /// <summary>The remaining corners. The last one is the end of the path.</summary>
    public ReadOnlySpan<Vector3> Corners => CollectionsMarshal.AsSpan(Remaining);

    internal List<Vector3> Remaining { get; } = new(32);

    /// <summary>
    /// Returns a horizontal step of at most <paramref name="distance"/> towards the next corner, and removes the corners
    /// that the position has reached. At the end of the path, the step is zero.
    /// </summary>
    public Vector3 NextStep(Vector3 position, float distance)
    {
        for (; Remaining.Count > 0; Remaining.RemoveAt(0))
        {
            Vector3 ahead = (Remaining[0] - position) with { Y = 0 };
            if (ahead.Length() > ArrivalMetres)
            {
                return ahead * Math.Clamp(distance / ahead.Length(), 0, 1);
            }
        }
        return Vector3.Zero;
    }
}

/// <summary>Finds paths on a navmesh with A*, within a budget of work for each of its room's ticks.</summary>
public sealed unsafe class PathFinder
{
    private readonly Room _room;
    private readonly NativeHandle<Finder> _handle;
    private Tick _tick;

    /// <summary>
    /// Creates a finder for one room. It visits at most <paramref name="workPerTick"/> polygons in a tick, and by default
    /// half of those in one search.
    /// </summary>
    public PathFinder(Room room, NavMesh mesh, int workPerTick = 4096, int? workPerSearch = null)
    {
        _room = room;
        _tick = room.Tick;
        using var shared = mesh.Handle.Borrow();
        Finder* created = Native.rc_finder_new(shared.Pointer, checked((uint)workPerTick), checked((uint)(workPerSearch ?? workPerTick / 2)));
        _handle = new(created, &Native.rc_finder_free);
    }

    /// <summary>Finds a path, and writes it into <paramref name="path"/>.</summary>
    public PathResult Find(Vector3 from, Vector3 to, NavPath path)
    {
        using var finder = _handle.Borrow();
        // Reading the tick throws outside the room's hooks, so two threads never use the native finder at once.
        if (_room.Tick != _tick)
        {
            _tick = _room.Tick;
            Native.rc_finder_begin_tick(finder.Pointer);
        }
        Bytes corners;
        var result = (PathResult)Native.rc_finder_find(finder.Pointer, from, to, &corners);
        if (result is PathResult.ReachesGoal or PathResult.Partial)
        {
            path.Remaining.Clear();
            path.Remaining.AddRange(corners.Items<Vector3>());
        }
        return result;
    }
}
