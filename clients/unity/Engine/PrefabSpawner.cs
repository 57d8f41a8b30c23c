using System;
using System.Collections.Generic;
using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>
    /// Spawns a pooled prefab instance for each visible entity and effect. A kind or an effect that has no prefab is
    /// not displayed.
    /// </summary>
    [RequireComponent(typeof(RoomConnection))]
    [DefaultExecutionOrder(-999)]
    public sealed class PrefabSpawner : MonoBehaviour
    {
        [Tooltip("The prefab for each kind of entity. Name is the kind's name in the schema.")]
        [SerializeField] private List<Mapping> _kinds = new();

        [Tooltip("The prefab for each effect. Name is the name of the effect's pool on the server.")]
        [SerializeField] private List<Mapping> _effects = new();

        private readonly Dictionary<string, PrefabPool> _kindPools = new();
        private readonly Dictionary<string, PrefabPool> _effectPools = new();
        private readonly Dictionary<NetworkEntityId, (PrefabPool Pool, GameObject Instance, EntityView View)> _instances = new();
        private readonly List<InterpolatedView> _moving = new();

        // The instances of predicted spawns, by prediction key. Their views are disabled, because they have no entity.
        private readonly Dictionary<ushort, (PrefabPool Pool, GameObject Instance, EntityView View)> _predicted = new();
        private RoomClient _client;

        /// <summary>
        /// Sets the prefab for a kind of entity, as the Inspector does. The pool starts with <paramref name="initial"/>
        /// instances.
        /// </summary>
        public void MapKind(string kind, GameObject prefab, int initial = 10) =>
            _kindPools[kind] = new PrefabPool(prefab, transform, initial);

        /// <summary>
        /// Sets the prefab for an effect, as the Inspector does. The pool starts with <paramref name="initial"/>
        /// instances.
        /// </summary>
        public void MapEffect(string effect, GameObject prefab, int initial = 10) =>
            _effectPools[effect] = new PrefabPool(prefab, transform, initial);

        /// <summary>Returns the instance that displays an entity, or null.</summary>
        public GameObject Find(NetworkEntityId id) => _instances.TryGetValue(id, out var entry) ? entry.Instance : null;

        /// <summary>
        /// Shows an instance at once for an entity that the room is about to spawn for this player, and returns the
        /// prediction key to send to the room. The same instance displays the entity when it arrives. If none arrives,
        /// the instance returns to its pool. See <see cref="RoomClient.PredictSpawn"/>.
        /// </summary>
        /// <exception cref="InvalidOperationException">The kind has no prefab with an <see cref="InterpolatedView"/>.</exception>
        public ushort? PredictSpawn(Field<ushort> keyField, Vector3 position, Quaternion rotation, Vector3 velocity)
        {
            if (!_kindPools.TryGetValue(keyField.Kind.Name, out PrefabPool pool) || !pool.IsInterpolated)
            {
                throw new InvalidOperationException($"To predict a {keyField.Kind}, give that kind a prefab with an InterpolatedView.");
            }
            if (_client?.PredictSpawn(keyField, new LinearMotion(position.ToNumerics(), velocity.ToNumerics())) is not ushort key)
            {
                return null;
            }
            GameObject instance = pool.Get(position);
            EntityView view = instance.transform.GetComponent<InterpolatedView>();
            _predicted[key] = (pool, instance, view);
            view.Client = _client;
            view.enabled = false;
            instance.transform.rotation = rotation;
            instance.SetActive(true);
            return key;
        }

        /// <summary>Returns the instance of a predicted spawn that has not been merged or withdrawn, or null.</summary>
        public GameObject FindPredicted(ushort key) => _predicted.TryGetValue(key, out var entry) ? entry.Instance : null;

        private void Awake()
        {
            _kinds.FindAll(ValidateMapping).ForEach(mapping => MapKind(mapping.Name, mapping.Prefab, mapping.Initial));
            _effects.FindAll(ValidateMapping).ForEach(mapping => MapEffect(mapping.Name, mapping.Prefab, mapping.Initial));
            RoomConnection connection = GetComponent<RoomConnection>();
            connection.Polled += MoveViews;
            connection.Connecting += client =>
            {
                // An earlier client may have been closed without its final events.
                ReleasePredictions();
                _client = client;
                foreach (PrefabPool pool in _kindPools.Values)
                {
                    if (pool.IsInterpolated)
                    {
                        InterpolatedView.EnableInterpolation(client);
                    }
                }
                client.SpawnMerged += MergePrediction;
                client.SpawnWithdrawn += ReleasePrediction;
                client.EntityAppeared += entity => ShowEntity(client, entity);
                client.EntityChanged += entity => ViewOf(entity)?.OnChanged();
                client.EntityGone += HideEntity;
                client.EffectStarted += ShowEffect;
                client.EffectEnded += effect => Release(effect.Handle);
            };
        }

        // The connection raises no events when it is destroyed, and the game may have moved instances to other parents.
        private void OnDestroy()
        {
            new List<NetworkEntityId>(_instances.Keys).ForEach(Release);
            ReleasePredictions();
        }

        // Views do not use Update for this, because an Update in a subclass would hide it. The game's code runs here
        // and may disconnect, so the loops use a copy of the list.
        private void MoveViews()
        {
            foreach (var prediction in _predicted)
            {
                if (prediction.Value.Instance != null && _client.PredictedSpawnPosition(prediction.Key) is { } position)
                {
                    prediction.Value.Instance.transform.position = position.ToUnity();
                }
            }
            _moving.Clear();
            foreach (var entry in _instances.Values)
            {
                if (entry.View is InterpolatedView view)
                {
                    _moving.Add(view);
                }
            }
            // The local player moves last, so that its input can aim at the positions where the other entities are
            // drawn.
            MoveEach(static view => view.Interpolate());
            MoveEach(static view => view.Predict());
        }

        private void MoveEach(Action<InterpolatedView> move)
        {
            foreach (InterpolatedView view in _moving)
            {
                try
                {
                    if (view != null && view.Entity != null && view.isActiveAndEnabled)
                    {
                        move(view);
                    }
                }
                catch (Exception error)
                {
                    Debug.LogException(error);
                }
            }
        }

        private bool ValidateMapping(Mapping mapping)
        {
            if (mapping.Prefab == null)
            {
                Debug.LogWarning($"'{mapping.Name}' has no prefab, and will not be shown.", this);
            }
            return mapping.Prefab != null;
        }

        private void ShowEntity(RoomClient client, Entity entity)
        {
            if (ViewOf(entity) is EntityView merged && merged.Entity == entity)
            {
                merged.OnAppeared();
            }
            else if (_kindPools.TryGetValue(entity.Kind.Name, out PrefabPool pool))
            {
                GameObject instance = pool.Get(entity.Position.ToUnity());
                EntityView view = instance.TryGetComponent(out EntityView own) ? own : instance.AddComponent<EntityView>();
                _instances[entity.Id] = (pool, instance, view);
                view.Client = client;
                view.Entity = entity;
                instance.SetActive(true);
                view.OnAppeared();
            }
        }

        private void MergePrediction(ushort key, Entity entity)
        {
            if (_predicted.Remove(key, out var entry) && entry.View != null)
            {
                _instances[entity.Id] = entry;
                entry.View.Entity = entity;
                entry.View.enabled = true;
            }
        }

        private void ReleasePredictions() => new List<ushort>(_predicted.Keys).ForEach(ReleasePrediction);

        private void ReleasePrediction(ushort key)
        {
            if (_predicted.Remove(key, out var entry) && entry.View != null)
            {
                entry.Pool.Release(entry.Instance);
                entry.View.enabled = true;
            }
        }

        private void HideEntity(Entity entity)
        {
            EntityView view = ViewOf(entity);
            try
            {
                view?.OnGone();
            }
            finally
            {
                Release(entity.Id);
            }
        }

        private void ShowEffect(Effect effect)
        {
            if (_effectPools.TryGetValue(effect.Name, out PrefabPool pool))
            {
                GameObject instance = pool.Get(effect.Position.ToUnity());
                _instances[effect.Handle] = (pool, instance, null);
                instance.SetActive(true);
                if (instance.TryGetComponent(out EffectView view))
                {
                    view.OnStarted(effect);
                }
            }
        }

        // Returns a real null for a view that the game has destroyed, so that the ?. operator works correctly.
        private EntityView ViewOf(Entity entity) =>
            _instances.TryGetValue(entity.Id, out var entry) && entry.View != null ? entry.View : null;

        private void Release(NetworkEntityId id)
        {
            if (_instances.Remove(id, out var entry))
            {
                entry.Pool.Release(entry.Instance);
                if (entry.View != null)
                {
                    entry.View.Entity = null;
                }
            }
        }

        [Serializable]
        private sealed class Mapping
        {
            public string Name = "";
            public GameObject Prefab;
            public int Initial = 10;
        }
    }
}
