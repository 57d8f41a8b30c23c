using System.Collections.Generic;
using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>
    /// An object pool for the instances of one prefab. The instance that was released last is reused first.
    /// </summary>
    internal sealed class PrefabPool
    {
        private const int MaxIdle = 10_000;

        private readonly Stack<GameObject> _idle = new();
        private readonly GameObject _prefab;
        private readonly Transform _parent;
        private Transform _inactiveParent;

        public PrefabPool(GameObject prefab, Transform parent, int initial)
        {
            _prefab = prefab;
            _parent = parent;
            for (int i = 0; i < initial; i++)
            {
                Release(Create());
            }
        }

        public bool IsInterpolated => _prefab.TryGetComponent(out InterpolatedView _);

        /// <summary>Returns an inactive instance at the position. The caller activates it when it is ready.</summary>
        public GameObject Get(Vector3 position)
        {
            GameObject instance = null;

            // The game may have destroyed an idle instance, which then compares equal to null.
            while (instance == null)
            {
                instance = _idle.Count > 0 ? _idle.Pop() : Create();
            }
            instance.SetActive(false);
            instance.transform.position = position;
            return instance;
        }

        public void Release(GameObject instance)
        {
            if (instance == null)
            {
                return;
            }
            if (_idle.Count == MaxIdle)
            {
                Object.Destroy(instance);
                return;
            }
            instance.SetActive(false);
            _idle.Push(instance);
        }

        /// <summary>
        /// Creates an instance under an inactive parent, so that Unity delays its Awake and OnEnable.
        /// </summary>
        private GameObject Create()
        {
            if (_inactiveParent == null)
            {
                var holder = new GameObject($"New {_prefab.name} instances");
                holder.SetActive(false);
                _inactiveParent = holder.transform;
                _inactiveParent.SetParent(_parent, false);
            }
            GameObject instance = Object.Instantiate(_prefab, _inactiveParent);
            instance.SetActive(false);
            instance.transform.SetParent(_parent, false);
            return instance;
        }
    }
}
