// The native types that C# only points to.

namespace Roomcast.Server.Interop;

internal struct BotScope;

internal struct NativeApp;

internal struct NativeLevel;

internal struct NativeMetrics;

internal struct NativeSchema;

internal struct NativeSimulator;
