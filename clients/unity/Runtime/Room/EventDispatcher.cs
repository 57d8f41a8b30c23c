#nullable enable
using System;
using System.Runtime.ExceptionServices;

namespace Roomcast.Room
{
    /// <summary>Raises a client's events. Every subscriber runs, whatever the others throw.</summary>
    internal sealed class EventDispatcher
    {
        private Subscribers? _event;
        private Delegate[] _handlers = Array.Empty<Delegate>();
        private int _next;
        private ExceptionDispatchInfo? _unreported;

        public Subscribers<Exception> HandlerFailed { get; } = new();

        /// <summary>When true, no more handlers run.</summary>
        public bool IsStopped { get; private set; }

        public void Stop() => IsStopped = true;

        public void Raise(ParameterlessSubscribers subscribers) => Dispatch(subscribers);

        public void Raise<T>(Subscribers<T> subscribers, T argument)
        {
            subscribers.Argument = argument;
            Dispatch(subscribers);
            subscribers.Argument = default!;
        }

        public void Raise<T1, T2>(Subscribers<T1, T2> subscribers, T1 first, T2 second)
        {
            subscribers.Arguments = (first, second);
            Dispatch(subscribers);
        }

        /// <summary>
        /// Runs the subscribers that have not yet received the current event. Call it before you raise another event
        /// from inside a handler.
        /// </summary>
        public void FinishEvent()
        {
            while (_next < _handlers.Length && !IsStopped)
            {
                try
                {
                    _event!.Invoke(_handlers[_next++]);
                }
                catch (Exception error)
                {
                    Report(error);
                }
            }
        }

        /// <summary>
        /// Passes a handler's exception to <see cref="HandlerFailed"/>. If that is not possible, keeps the first such
        /// exception for <see cref="ThrowUnreported"/>.
        /// </summary>
        public void Report(Exception error)
        {
            Delegate[] handlers = HandlerFailed.Handlers;
            if (handlers.Length == 0 || IsStopped)
            {
                _unreported ??= ExceptionDispatchInfo.Capture(error);
            }
            for (int i = 0; i < handlers.Length && !IsStopped; i++)
            {
                try
                {
                    ((Action<Exception>)handlers[i])(error);
                }
                catch (Exception another)
                {
                    _unreported ??= ExceptionDispatchInfo.Capture(another);
                }
            }
        }

        public void ThrowUnreported()
        {
            ExceptionDispatchInfo? error = _unreported;
            _unreported = null;
            error?.Throw();
        }

        private void Dispatch(Subscribers subscribers)
        {
            _event = subscribers;
            _handlers = subscribers.Handlers;
            _next = 0;
            FinishEvent();
        }
    }
}
