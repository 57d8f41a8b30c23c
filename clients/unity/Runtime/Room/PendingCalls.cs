#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;
using Roomcast.Evolution;

namespace Roomcast.Room
{
    /// <summary>
    /// The calls (RPCs) whose responses the client is waiting for. Each call completes exactly once. A continuation may
    /// run during the completion and start more calls, so a call is removed from the list before it is completed.
    /// </summary>
    internal sealed class PendingCalls
    {
        private readonly List<Call> _calls = new();

        public uint NextNumber { get; private set; }

        public bool IsFull => _calls.Count == Limits.OpenCalls;

        public Task<TResult> Add<TValue, TResult>(ushort id, long deadlineUs, Func<TValue, TResult> convert) where TValue : struct, IValue
        {
            var call = new Call<TValue, TResult>(convert) { Id = id, Number = NextNumber++, DeadlineUs = deadlineUs };
            _calls.Add(call);
            return call.Source.Task;
        }

        /// <summary>Completes a call with its response. A response to a call that has timed out is ignored.</summary>
        public void Complete(uint number, Refusal refusal, ArraySegment<byte> body, Translation? translation)
        {
            for (int i = 0; i < _calls.Count; i++)
            {
                if (_calls[i].Number == number)
                {
                    if (refusal == Refusal.None && translation != null)
                    {
                        refusal = translation.BodyToClient(Body.Result, _calls[i].Id, ref body);
                    }
                    Take(i).Complete(refusal == Refusal.None ? null : new CallException(refusal), body);
                    return;
                }
            }
        }

        public void Expire(long nowUs)
        {
            for (int i = 0; i < _calls.Count; i++)
            {
                if (nowUs >= _calls[i].DeadlineUs)
                {
                    Take(i--).Complete(new CallException(CallFailure.TimedOut), default);
                }
            }
        }

        public void FailAll()
        {
            for (int left = _calls.Count; left > 0 && _calls.Count > 0; left--)
            {
                Take(0).Complete(new CallException(CallFailure.Disconnected), default);
            }
        }

        private Call Take(int index)
        {
            Call call = _calls[index];
            _calls.RemoveAt(index);
            return call;
        }

        private abstract class Call
        {
            /// <summary>The id of the call's type, in the client's schema.</summary>
            public ushort Id { get; set; }

            public uint Number { get; set; }

            public long DeadlineUs { get; set; }

            public abstract void Complete(CallException? error, ArraySegment<byte> body);
        }

        private sealed class Call<TValue, TResult> : Call where TValue : struct, IValue
        {
            private readonly Func<TValue, TResult> _convert;

            public Call(Func<TValue, TResult> convert) => _convert = convert;

            public TaskCompletionSource<TResult> Source { get; } = new();

            public override void Complete(CallException? error, ArraySegment<byte> body)
            {
                if (error == null && Codec.TryDecode(body.Array, body.Offset, body.Count, out TValue value))
                {
                    Source.SetResult(_convert(value));
                }
                else
                {
                    Source.SetException(error ?? new CallException(Refusal.Malformed));
                }
            }
        }
    }
}
