using System.Text;

namespace Roomcast.Server.Telemetry;

/// <summary>
/// The registry of a game's own metrics. Give it to <see cref="App.Metrics"/>, and <c>GET /metrics</c> serves them.
/// Declare each metric once, and not for each room. Any thread may update it, which takes no lock.
/// </summary>
/// <remarks>
/// A declaration throws an <see cref="ArgumentException"/> if its name is not a Prometheus name, is already in use, or
/// starts with <c>roomcast_</c> or <c>process_</c>.
/// </remarks>
public sealed unsafe class Metrics
{
    private const string Other = "other";

    internal NativeMetrics* Registry { get; } = Native.rc_metrics_new();

    /// <summary>Declares a count that only grows. It is served as <c>NAME_total</c>.</summary>
    public Counter Counter(string name, string help) => new(Declare(MetricKind.Counter, name, help, [], "", []), 0);

    /// <summary>Declares a number that rises and falls.</summary>
    public Gauge Gauge(string name, string help) => new(Declare(MetricKind.Gauge, name, help, [], "", []), 0);

    /// <summary>Declares a distribution, with the rising upper bounds of its buckets. A last bucket has no bound.</summary>
    public Histogram Histogram(string name, string help, ReadOnlySpan<double> bounds) =>
        new(Declare(MetricKind.Histogram, name, help, bounds, "", []), 0);

    /// <summary>Declares a counter for each of the values of a label.</summary>
    public Labelled<Counter> CounterBy(string name, string help, string label, IEnumerable<string> values) =>
        DeclareBy(MetricKind.Counter, name, help, [], label, values, (metric, series) => new Counter((Metric*)metric, series));

    /// <summary>Declares a gauge for each of the values of a label.</summary>
    public Labelled<Gauge> GaugeBy(string name, string help, string label, IEnumerable<string> values) =>
        DeclareBy(MetricKind.Gauge, name, help, [], label, values, (metric, series) => new Gauge((Metric*)metric, series));

    /// <summary>Declares a histogram for each of the values of a label.</summary>
    public Labelled<Histogram> HistogramBy(string name, string help, ReadOnlySpan<double> bounds, string label, IEnumerable<string> values) =>
        DeclareBy(MetricKind.Histogram, name, help, bounds, label, values, (metric, series) => new Histogram((Metric*)metric, series));

    /// <summary>
    /// Returns the value of a series, which is named as <c>GET /metrics</c> names it, or null if there is none. This is for
    /// tests. It is slow, and a room that depends on it cannot be replayed.
    /// </summary>
    public double? Value(string series)
    {
        double value;
        using var utf8 = new Utf8(series);
        return Native.rc_metrics_value(Registry, utf8, &value) ? value : null;
    }

    private Labelled<T> DeclareBy<T>(
        MetricKind kind, string name, string help, ReadOnlySpan<double> bounds, string label, IEnumerable<string> values, Func<nint, uint, T> create)
    {
        string[] distinct = [.. values.Append(Other).Distinct()];
        nint metric = (nint)Declare(kind, name, help, bounds, label, distinct);
        var series = distinct.Select((value, index) => (value, create(metric, (uint)index))).ToDictionary();
        return new(series, series[Other]);
    }

    private Metric* Declare(MetricKind kind, string name, string help, ReadOnlySpan<double> bounds, string label, string[] values)
    {
        // Each value ends with a byte that UTF-8 never has.
        byte[] terminated = [.. values.SelectMany(value => Encoding.UTF8.GetBytes(value).Append(byte.MaxValue))];
        using Utf8 nameUtf8 = new(name), helpUtf8 = new(help), labelUtf8 = new(label);
        fixed (void* firstBound = bounds, firstValue = terminated)
        {
            var info = new MetricInfo
            {
                kind = kind,
                name = nameUtf8,
                help = helpUtf8,
                bounds = new(firstBound, bounds.Length * sizeof(double)),
                label = labelUtf8,
                values = new(firstValue, terminated.Length),
            };
            Metric* metric = Native.rc_metrics_declare(Registry, &info);
            return metric != null ? metric : throw new ArgumentException(Native.ReplyText);
        }
    }
}
