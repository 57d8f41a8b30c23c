// Stubs of the Unity objects that the package uses, with enough behaviour to run the engine layer in a test. The
// signatures follow Unity's scripting reference.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace UnityEngine
{
    public class Object
    {
        private bool _isDestroyed;

        public string name { get; set; }

        public static bool operator ==(Object a, Object b) => ReferenceEquals(Alive(a), Alive(b));

        public static bool operator !=(Object a, Object b) => !(a == b);

        public static T Instantiate<T>(T original, Transform parent) where T : Object
        {
            var prefab = (GameObject)(Object)original;
            var copy = new GameObject(prefab.name);
            copy.SetActive(prefab.activeSelf);
            copy.transform.SetParent(parent, false);
            foreach (MonoBehaviour script in prefab.GetComponentsInChildren<MonoBehaviour>())
            {
                copy.AddComponent(script.GetType());
            }
            return (T)(Object)copy;
        }

        public static void Destroy(Object target)
        {
            (target as GameObject)?.BroadcastMessage("OnDestroy");
            target._isDestroyed = true;
        }

        public override bool Equals(object other) => other is Object unity && this == unity;

        public override int GetHashCode() => base.GetHashCode();

        private static Object Alive(Object target) => target is { _isDestroyed: false } ? target : null;
    }

    public sealed class GameObject : Object
    {
        private readonly List<Component> _components = new();

        public GameObject(string name)
        {
            this.name = name;
            transform = AddComponent<Transform>();
        }

        public Transform transform { get; }

        public bool activeSelf { get; private set; } = true;

        public bool activeInHierarchy => activeSelf && (transform.parent == null || transform.parent.gameObject.activeInHierarchy);

        public static GameObject CreatePrimitive(PrimitiveType type) => new(type.ToString());

        public void SetActive(bool value)
        {
            activeSelf = value;
            Refresh();
        }

        public T AddComponent<T>() where T : Component => (T)AddComponent(typeof(T));

        public Component AddComponent(Type componentType)
        {
            var component = (Component)Activator.CreateInstance(componentType);
            component.gameObject = this;
            _components.Add(component);
            (component as MonoBehaviour)?.Refresh();
            return component;
        }

        public void SendMessage(string methodName, object value) =>
            Array.ForEach(GetComponentsInChildren<MonoBehaviour>(), script => script.Send(methodName, value));

        public void BroadcastMessage(string methodName)
        {
            if (activeInHierarchy)
            {
                Array.ForEach(GetComponentsInChildren<MonoBehaviour>(), script => script.Send(methodName));
                transform.Children.ToList().ForEach(child => child.BroadcastMessage(methodName));
            }
        }

        internal void Refresh()
        {
            Array.ForEach(GetComponentsInChildren<MonoBehaviour>(), script => script.Refresh());
            transform.Children.ForEach(child => child.Refresh());
        }

        public T[] GetComponentsInChildren<T>() => _components.OfType<T>().ToArray();

        public bool TryGetComponent<T>(out T component) => (component = _components.OfType<T>().FirstOrDefault()) != null;
    }

    public class Component : Object
    {
        public GameObject gameObject { get; internal set; }

        public Transform transform => gameObject.transform;

        public T GetComponent<T>() => gameObject.TryGetComponent(out T component) ? component : default;
    }

    public class MonoBehaviour : Component
    {
        private bool _isAwake;
        private bool _isEnabled = true;

        public bool enabled
        {
            get => _isEnabled;
            set
            {
                _isEnabled = value;
                Refresh();
            }
        }

        public bool isActiveAndEnabled { get; private set; }

        /// <summary>
        /// Sends the Unity messages (Awake, OnEnable, OnDisable) that follow when the GameObject is activated or
        /// deactivated.
        /// </summary>
        internal void Refresh()
        {
            bool wasRunning = isActiveAndEnabled;
            isActiveAndEnabled = gameObject.activeInHierarchy && enabled;
            if (gameObject.activeInHierarchy && !_isAwake)
            {
                _isAwake = true;
                Send("Awake");
            }
            if (isActiveAndEnabled != wasRunning)
            {
                Send(isActiveAndEnabled ? "OnEnable" : "OnDisable");
            }
        }

        /// <summary>Calls only the most derived method of that name, as Unity does.</summary>
        internal void Send(string message, params object[] arguments)
        {
            const BindingFlags own = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;
            MethodInfo method = null;
            for (Type type = GetType(); type != null && method == null; type = type.BaseType)
            {
                method = type.GetMethod(message, own);
            }
            method?.Invoke(this, arguments);
        }
    }

    public class Transform : Component
    {
        public Transform parent { get; private set; }

        public Vector3 position { get; set; }

        public Quaternion rotation { get; set; }

        public Vector3 lossyScale { get; }

        public int childCount => Children.Count;

        internal List<GameObject> Children { get; } = new();

        public void SetParent(Transform parent, bool worldPositionStays)
        {
            this.parent?.Children.RemoveAll(child => ReferenceEquals(child, gameObject));
            this.parent = parent;
            parent.Children.Add(gameObject);
            gameObject.Refresh();
        }

        public Transform GetChild(int index) => Children[index].transform;

        public Vector3 TransformPoint(Vector3 point) => throw new NotSupportedException();
    }

    public enum PrimitiveType
    {
        Capsule = 1,
    }

    public static class Debug
    {
        public static void Log(object message) => Console.WriteLine(message);

        public static void LogWarning(object message, Object context) => Log(message);

        public static void LogError(object message) => Log(message);

        public static void LogException(Exception exception) => Log(exception);
    }

    public static class PlayerPrefs
    {
        private static readonly System.Collections.Generic.Dictionary<string, string> Values = new();

        public static string GetString(string key, string defaultValue) => Values.TryGetValue(key, out string value) ? value : defaultValue;

        public static void SetString(string key, string value) => Values[key] = value;

        public static void Save() { }
    }

    public static class Time
    {
        public static float time => 0;
    }
}

namespace UnityEngine.Events
{
    public delegate void UnityAction<T>(T argument);

    public class UnityEvent<T>
    {
        private UnityAction<T> _listeners;

        public void AddListener(UnityAction<T> call) => _listeners += call;

        public void Invoke(T argument) => _listeners?.Invoke(argument);
    }
}
