using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Roomcast.Tests")]
