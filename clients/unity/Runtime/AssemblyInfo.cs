using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Roomcast.Engine")]
[assembly: InternalsVisibleTo("Roomcast.Server")]
[assembly: InternalsVisibleTo("Roomcast.Tests")]
