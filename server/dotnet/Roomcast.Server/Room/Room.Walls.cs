namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    /// <summary>Makes the map draw a level's walls in this room. It has no effect on the game or its clients.</summary>
    public void ShowWalls(Level level)
    {
        using var borrowed = level.Handle.Borrow();
        Native.rc_show_walls(Scope, borrowed.Pointer);
    }
}
