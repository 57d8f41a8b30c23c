namespace Roomcast.Server.Tests;

/// <summary>A folder for a server's store, secret and recordings. It is deleted when the test ends.</summary>
internal sealed class TempFolder : IDisposable
{
    public const string Secret = "the-secret-of-a-test-server";

    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory();

    public TempFolder() => File.WriteAllText(PathOf("secret"), Secret);

    public string SecretFlag => $"--secret-file={PathOf("secret")}";

    public string StoreFlag => $"--store=sqlite:{PathOf("saves.sqlite")}";

    public string RecordFlag => $"--record={_folder.FullName}";

    public string Recording => _folder.GetFiles("*.rcrec").Single().FullName;

    public void Dispose() => _folder.Delete(recursive: true);

    public string PathOf(string file) => Path.Combine(_folder.FullName, file);
}
