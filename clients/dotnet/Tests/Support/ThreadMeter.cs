using System;
using System.Threading;

namespace Roomcast.Tests
{
    /// <summary>Counts the wake-ups and the allocations of a client's network threads.</summary>
    internal sealed class ThreadMeter
    {
        // The bytes that the current thread had allocated when it last went to sleep.
        [ThreadStatic] private static long _counted;

        private long _allocatedBytes;
        private long _wakeUps;

        public ThreadMeter(RoomClient client) => client.Threads!.BeforeSleep = Count;

        public long AllocatedBytes => Interlocked.Read(ref _allocatedBytes);

        public long WakeUps => Interlocked.Read(ref _wakeUps);

        private void Count()
        {
            long bytes = GC.GetAllocatedBytesForCurrentThread();
            Interlocked.Add(ref _allocatedBytes, bytes - _counted);
            Interlocked.Increment(ref _wakeUps);
            _counted = bytes;
        }
    }
}
