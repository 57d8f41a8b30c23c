namespace Roomcast.Server;

/// <summary>The ground of a level where a character can walk. It never changes, so all rooms can share one.</summary>
public sealed unsafe class NavMesh
{
    /// <summary>
    /// Builds a navmesh, which can take seconds. For a small level, half the character's radius is a good cell size.
    /// </summary>
    /// <exception cref="InvalidDataException">The level has no walkable ground, or the cells are too many.</exception>
    public NavMesh(Level level, Character character, float cellSize)
    {
        CharacterInfo info = character.Info;
        using var geometry = level.Handle.Borrow();
        Handle = new(Native.rc_navmesh_build(geometry.Pointer, &info, cellSize), &Native.rc_navmesh_free);
    }

    internal NativeHandle<SharedNavMesh> Handle { get; }

    /// <summary>Returns the nearest walkable point, or null if none is near.</summary>
    public Vector3? NearestPoint(Vector3 point)
    {
        Vector3 nearest;
        using var mesh = Handle.Borrow();
        return Native.rc_navmesh_nearest_point(mesh.Pointer, point, &nearest) ? nearest : null;
    }
}
