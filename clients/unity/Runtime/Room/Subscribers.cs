#nullable enable
using System;

namespace Roomcast.Room
{
    /// <summary>
    /// The handlers of one event. The array is built when they change, so that calling them one by one does not
    /// allocate.
    /// </summary>
    internal abstract class Subscribers
    {
        private Delegate? _combined;

        /// <summary>
        /// Every change replaces the array, so it is safe to iterate while handlers are added and removed.
        /// </summary>
        public Delegate[] Handlers { get; private set; } = Array.Empty<Delegate>();

        public void Add(Delegate? handler) => Set(Delegate.Combine(_combined, handler));

        public void Remove(Delegate? handler) => Set(Delegate.Remove(_combined, handler));

        /// <summary>Calls one of the handlers with the arguments of the event that is being raised.</summary>
        public abstract void Invoke(Delegate handler);

        private void Set(Delegate? combined)
        {
            _combined = combined;
            Handlers = combined?.GetInvocationList() ?? Array.Empty<Delegate>();
        }
    }

    internal sealed class ParameterlessSubscribers : Subscribers
    {
        public override void Invoke(Delegate handler) => ((Action)handler)();
    }

    internal sealed class Subscribers<T> : Subscribers
    {
        public T Argument { get; set; } = default!;

        public override void Invoke(Delegate handler) => ((Action<T>)handler)(Argument);
    }

    internal sealed class Subscribers<T1, T2> : Subscribers
    {
        public (T1 First, T2 Second) Arguments { get; set; }

        public override void Invoke(Delegate handler) => ((Action<T1, T2>)handler)(Arguments.First, Arguments.Second);
    }
}
