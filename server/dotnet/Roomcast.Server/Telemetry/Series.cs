// The handles through which a game updates its metrics. They cannot be read, so they cannot change what a room does.

namespace Roomcast.Server.Telemetry;

/// <summary>A count that only grows, such as the number of kills.</summary>
public sealed unsafe class Counter
{
    private readonly Metric* _metric;
    private readonly uint _series;

    internal Counter(Metric* metric, uint series)
    {
        _metric = metric;
        _series = series;
    }

    /// <summary>Adds to the count. A negative amount is only counted in <c>roomcast_game_values_dropped_total</c>.</summary>
    public void Add(long amount = 1) => Native.rc_counter_add(_metric, _series, amount);
}

/// <summary>A number that rises and falls, such as the number of living monsters.</summary>
public sealed unsafe class Gauge
{
    private readonly Metric* _metric;
    private readonly uint _series;

    internal Gauge(Metric* metric, uint series)
    {
        _metric = metric;
        _series = series;
    }

    /// <summary>
    /// Sets one room's part of the number, from a hook of that room. The part leaves the gauge when the room closes, even
    /// after an exception.
    /// </summary>
    public void Set(Room room, long value) => Native.rc_gauge_set(room.Scope, _metric, _series, value);

    /// <summary>Changes the number for good. For something that ends with its room, use <see cref="Set"/>.</summary>
    public void Add(long change) => Native.rc_gauge_add(_metric, _series, change);
}

/// <summary>A distribution, such as that of the length of a match.</summary>
public sealed unsafe class Histogram
{
    private readonly Metric* _metric;
    private readonly uint _series;

    internal Histogram(Metric* metric, uint series)
    {
        _metric = metric;
        _series = series;
    }

    /// <summary>
    /// Counts a value. If it is negative, infinite or NaN, it is only counted in <c>roomcast_game_values_dropped_total</c>.
    /// </summary>
    public void Observe(double value) => Native.rc_histogram_observe(_metric, _series, value);
}

/// <summary>A metric that has one series for each declared value of a label, and one more for the value <c>other</c>.</summary>
public sealed class Labelled<T>
{
    private readonly Dictionary<string, T> _series;
    private readonly T _other;

    internal Labelled(Dictionary<string, T> series, T other) => (_series, _other) = (series, other);

    /// <summary>
    /// The series of this value, or that of <c>other</c> if the value was not declared. So it is safe to pass a player's text.
    /// </summary>
    public T this[string? value] => value != null && _series.TryGetValue(value, out T? series) ? series : _other;
}
