using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>Keeps the secret with which this device signs in as a guest.</summary>
    public static class DeviceSecret
    {
        /// <summary>
        /// Returns the secret from <c>PlayerPrefs</c>, and creates it the first time. Call this method on the main thread. The secret
        /// is lost with the game's data, so offer players to link an account.
        /// </summary>
        /// <param name="profile">Each profile is another player. Use it to run several clients on one computer.</param>
        public static string GetOrCreate(string profile = "")
        {
            string key = $"roomcast.device-secret.{profile}";
            string secret = PlayerPrefs.GetString(key, "");
            if (secret.Length == 0)
            {
                secret = LobbyClient.CreateDeviceSecret();
                PlayerPrefs.SetString(key, secret);
                // Unity would otherwise write it only when the game quits normally.
                PlayerPrefs.Save();
            }
            return secret;
        }
    }
}
