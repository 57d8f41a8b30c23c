namespace Roomcast.Server;

/// <summary>A change in a sector's state.</summary>
public enum SectorChange
{
    /// <summary>The first player has come within the load radius.</summary>
    Loaded,

    /// <summary>The first player has come within the active radius. The sector's monsters start to spawn.</summary>
    Activated,

    /// <summary>The last player has left the active radius. The sector's monsters have been despawned.</summary>
    Deactivated,

    /// <summary>The last player has left the load radius. The sector's spawners have been removed.</summary>
    Unloaded,
}

public sealed unsafe partial class Room
{
    /// <summary>
    /// Divides the ground into squares, so that each client receives only the entities near its player (interest
    /// management). Call it in the game's constructor, before anything is spawned.
    /// </summary>
    /// <param name="size">The length of a sector's side.</param>
    /// <param name="loadRadius">The distance in sectors within which a sector is loaded.</param>
    /// <param name="activeRadius">The distance in sectors within which a sector's monsters exist.</param>
    /// <param name="sightRadius">The distance in sectors within which a client receives entities.</param>
    /// <param name="margin">How far past a border an entity changes sector. The default is an eighth of the size.</param>
    public void SetSectors(float size, byte loadRadius = 2, byte activeRadius = 1, byte sightRadius = 2, float? margin = null) =>
        ThrowUnless(Native.rc_set_sectors(Scope, size, margin ?? size / 8, loadRadius, activeRadius, sightRadius));

    /// <summary>
    /// Makes a kind visible in the whole room. Beyond the sight radius, its entities are updated once in
    /// <paramref name="intervalTicks"/>, and their positions are rounded to <paramref name="precision"/>. Call it after
    /// <see cref="SetSectors"/>.
    /// </summary>
    public void SetFarDetail(Kind kind, byte intervalTicks, float precision) =>
        ThrowUnless(Native.rc_set_far_detail(Scope, IndexOf(kind), intervalTicks, precision));

    /// <summary>Returns the sector of a player or an entity.</summary>
    public Sector? SectorOf(Subject subject)
    {
        Sector sector;
        return Native.rc_sector(Scope, subject, &sector) ? sector : null;
    }

    /// <summary>Returns a random point on the ground of a sector.</summary>
    public Vector3 RandomPoint(Sector sector) => Native.rc_random_point(Scope, sector);

    /// <summary>Adds a spawner to a loaded sector. It spawns its monsters each time that the sector becomes active.</summary>
    public bool AddSpawner(Sector sector, Kind kind, ushort count) => Native.rc_add_spawner(Scope, sector, IndexOf(kind), count);
}
