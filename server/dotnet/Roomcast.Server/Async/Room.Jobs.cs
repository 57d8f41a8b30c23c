using System.Text;

namespace Roomcast.Server;

/// <summary>Thrown by the task of a job whose work has failed. The server's log has the whole exception.</summary>
public sealed class JobException(string message) : Exception(message);

/// <summary>
/// Thrown by the task of a job that was not started: too many are waiting, or a save has retried until its deadline. It
/// is not a <see cref="JobException"/>, so a loop that retries failed work ends with it. If nothing catches it, the room
/// stays open. The caller of a call then receives <see cref="Refusal.Exhausted"/>, and a joining client is refused.
/// </summary>
public sealed class JobNotStartedException(string message) : Exception(message);

internal interface IJob
{
    /// <summary>Does the work on the worker's thread, and returns the encoded result.</summary>
    byte[] Run(object? worker);
}

public sealed partial class Room
{
    /// <summary>
    /// Runs slow work, such as a web request, on a worker thread. The task completes on the room's thread, just before
    /// a later tick. The work must not use the room or change the game.
    /// </summary>
    /// <remarks>
    /// The room receives a copy of the result, which a recording stores. So a replay does not run the work, and the
    /// result must be plain data: numbers, strings, records, arrays, lists and dictionaries.
    /// </remarks>
    /// <exception cref="JobException">The task fails with this exception if the work throws.</exception>
    /// <exception cref="JobNotStartedException">The task fails with this exception if the job cannot be queued.</exception>
    public Task<T> RunJob<T>(Func<T> work) => StartJob(null, _ => work());

    /// <inheritdoc cref="RunJob{T}(Func{T})"/>
    public Task<T> RunJob<T>(Func<Task<T>> work) => StartJob(null, _ => work().GetAwaiter().GetResult());

    /// <inheritdoc cref="RunJob{T}(Func{T})"/>
    public Task RunJob(Func<Task> work) => RunJob(() => work().GetAwaiter().GetResult());

    /// <inheritdoc cref="RunJob{T}(Func{T})"/>
    public Task RunJob(Action work) => StartJob(null, _ => Finish(work));

    /// <summary>Like <see cref="RunJob{T}(Func{T})"/>, on the thread of a worker that <see cref="App.AddWorker"/> has added.</summary>
    public Task<T> RunJob<TWorker, T>(Func<TWorker, T> work) => StartJob(typeof(TWorker), worker => work((TWorker)worker!));

    /// <inheritdoc cref="RunJob{TWorker, T}(Func{TWorker, T})"/>
    public Task<T> RunJob<TWorker, T>(Func<TWorker, Task<T>> work) => RunJob((TWorker worker) => work(worker).GetAwaiter().GetResult());

    /// <inheritdoc cref="RunJob{TWorker, T}(Func{TWorker, T})"/>
    public Task RunJob<TWorker>(Func<TWorker, Task> work) => RunJob((TWorker worker) => work(worker).GetAwaiter().GetResult());

    /// <inheritdoc cref="RunJob{TWorker, T}(Func{TWorker, T})"/>
    public Task RunJob<TWorker>(Action<TWorker> work) => RunJob((TWorker worker) => Finish(() => work(worker)));

    private static bool Finish(Action work)
    {
        work();
        return true;
    }

    private unsafe Task<T> StartJob<T>(Type? workerType, Func<object?, T> work)
    {
        int worker = Array.IndexOf(App.WorkerTypes, workerType);
        if (worker < 0)
        {
            throw new InvalidOperationException($"There is no worker of the type {workerType}. Add one with App.AddWorker.");
        }
        if (typeof(T) == typeof(ValueTask) || (typeof(T).IsGenericType && typeof(T).GetGenericTypeDefinition() == typeof(ValueTask<>)))
        {
            throw new ArgumentException("A job cannot return a ValueTask. Make its function async, or call AsTask.");
        }
        var job = new Job<T>(work);
        if (Native.rc_start_job(Scope, (byte)worker, Exports.Share(job), NextTag()))
        {
            return Await(job).Task;
        }
        var error = new JobNotStartedException($"The job was not started: {Native.ReplyText}.");
        LogMistake("RunJob", typeof(T), error.Message);
        return FailAtOnce<T>(error);
    }

    private sealed class Job<T>(Func<object?, T> work) : TaskCompletionSource<T>, IJob, IAwaited
    {
        public byte[] Run(object? worker) => JobResults.Encode(work(worker));

        public void Complete(in Hook hook, ArraySegment<byte> bytes)
        {
            if (hook.id == 0)
            {
                SetException(new JobException(Encoding.UTF8.GetString(bytes)));
                return;
            }
            SetResult(JobResults.Decode<T>(bytes));
        }
    }
}
