#nullable enable
using System;
using System.Collections.Generic;
using System.Numerics;
using Roomcast.Collections;
using Roomcast.Room;
using Roomcast.State;

namespace Roomcast
{
    /// <summary>
    /// The client's view of its room: the players, entities, effects and sectors. The view changes only inside
    /// <see cref="RoomClient.Poll"/>, which also raises its events. Before the client leaves a room, every entity that
    /// appeared is reported as gone, every effect as ended, and every sector as unloaded.
    /// </summary>
    public abstract class RoomView
    {
        private const int InitialCapacity = 1024;

        private readonly ReplicationLayout _layout;
        private readonly Dictionary<PlayerId, NetworkEntityId> _avatars = new(InitialCapacity);
        private readonly HashSet<Sector> _sectors = new();
        private readonly Dictionary<int, string> _effectNames = new();

        // Includes effects, and entities that cannot be reported to the game until their player or their pool is known.
        private readonly Dictionary<NetworkEntityId, Entity> _known = new(InitialCapacity);
        private readonly List<Entity> _entities = new(InitialCapacity);
        private readonly List<Entity> _effects = new(InitialCapacity);
        private readonly Queue<Entity> _changed = new(InitialCapacity);
        private readonly Queue<Entity> _removed = new(InitialCapacity);
        private readonly Stack<Entity> _idle = new(InitialCapacity);

        private readonly Subscribers<IReadOnlyList<RosterEntry>> _joined = new();
        private readonly Subscribers<RosterEntry> _playerEntered = new();
        private readonly Subscribers<PlayerId, Vector3> _playerMoved = new();
        private readonly Subscribers<PlayerId> _playerLeft = new();
        private readonly Subscribers<Entity> _entityAppeared = new();
        private readonly Subscribers<Entity> _entityChanged = new();
        private readonly Subscribers<Entity> _entityGone = new();
        private readonly Subscribers<Effect> _effectStarted = new();
        private readonly Subscribers<Effect> _effectEnded = new();
        private readonly Subscribers<Sector> _sectorLoaded = new();
        private readonly Subscribers<Sector> _sectorUnloaded = new();

        // The local player, while the events for leaving the room are being raised.
        private PlayerId? _leavingPlayer;

        private protected RoomView(ReplicationLayout layout)
        {
            _layout = layout;
            Replicas = new ReplicaStore(this);
        }

        /// <summary>
        /// Raised when the client has joined a room. The argument lists the players in the room. This is always the
        /// first event in a room.
        /// </summary>
        public event Action<IReadOnlyList<RosterEntry>>? Joined { add => _joined.Add(value); remove => _joined.Remove(value); }

        /// <summary>Raised when another player enters the room.</summary>
        public event Action<RosterEntry>? PlayerEntered { add => _playerEntered.Add(value); remove => _playerEntered.Remove(value); }

        /// <summary>
        /// Raised when a visible player, or the local player, has a new position. Several moves between two polls raise
        /// one event.
        /// </summary>
        public event Action<PlayerId, Vector3>? PlayerMoved { add => _playerMoved.Add(value); remove => _playerMoved.Remove(value); }

        /// <summary>
        /// Raised when a player leaves the room. No more events follow for that player. If it is the local player, the
        /// client has left the room.
        /// </summary>
        public event Action<PlayerId>? PlayerLeft { add => _playerLeft.Add(value); remove => _playerLeft.Remove(value); }

        /// <summary>
        /// Raised when an entity spawns in the client's area of interest, or enters it. It is also raised for the
        /// entities that represent players.
        /// </summary>
        /// <remarks>The entity already has every field, list and map that this client may see.</remarks>
        public event Action<Entity>? EntityAppeared { add => _entityAppeared.Add(value); remove => _entityAppeared.Remove(value); }

        /// <summary>Raised when an entity's fields or its owner change.</summary>
        public event Action<Entity>? EntityChanged { add => _entityChanged.Add(value); remove => _entityChanged.Remove(value); }

        /// <summary>Raised when an entity despawns, or leaves the client's area of interest.</summary>
        public event Action<Entity>? EntityGone { add => _entityGone.Add(value); remove => _entityGone.Remove(value); }

        /// <summary>
        /// Raised when an effect starts in the client's area of interest, or when a playing effect becomes visible.
        /// </summary>
        public event Action<Effect>? EffectStarted { add => _effectStarted.Add(value); remove => _effectStarted.Remove(value); }

        /// <summary>Raised when an effect ends, or leaves the client's area of interest.</summary>
        public event Action<Effect>? EffectEnded { add => _effectEnded.Add(value); remove => _effectEnded.Remove(value); }

        /// <summary>Raised when a sector enters the client's loading radius. Load its scenery here.</summary>
        public event Action<Sector>? SectorLoaded { add => _sectorLoaded.Add(value); remove => _sectorLoaded.Remove(value); }

        /// <summary>Raised when a sector leaves the client's loading radius. Unload its scenery here.</summary>
        public event Action<Sector>? SectorUnloaded { add => _sectorUnloaded.Add(value); remove => _sectorUnloaded.Remove(value); }

        /// <summary>
        /// Raised when one of your handlers throws an exception. The other handlers still run. If this event has no
        /// subscriber, the poll finishes and then throws the exception.
        /// </summary>
        public event Action<Exception>? HandlerFailed { add => Events.HandlerFailed.Add(value); remove => Events.HandlerFailed.Remove(value); }

        /// <summary>The local player, or null while the client is not in a room.</summary>
        public PlayerId? Self { get; private set; }

        /// <summary>All players in the room, including those that are not visible to this client.</summary>
        public Dictionary<PlayerId, NetworkEntityId>.KeyCollection Players => _avatars.Keys;

        /// <summary>The visible entities, in no particular order. Access by index does not allocate.</summary>
        public IReadOnlyList<Entity> Entities => _entities;

        /// <summary>The sectors that are loaded.</summary>
        public IReadOnlyCollection<Sector> Sectors => _sectors;

        /// <summary>The newest tick for which any state has arrived, and the room's tick rate.</summary>
        public Moment Now { get; private set; }

        /// <summary>The time at which the game reads motions and spins. It is earlier than <see cref="Now"/> if events are delayed.</summary>
        internal Moment ViewTime { get; private set; }

        internal ReplicaStore Replicas { get; }

        private protected EventDispatcher Events { get; } = new();

        /// <summary>Returns the entity with this id, or null if it is not visible.</summary>
        public Entity? Find(NetworkEntityId id) =>
            _known.TryGetValue(id, out Entity entity) && entity.ListIndex >= 0 && entity.Kind != _layout.Effect ? entity : null;

        /// <summary>Returns the entity that represents a player, or null if it is not visible.</summary>
        public Entity? Find(PlayerId player) => _avatars.TryGetValue(player, out NetworkEntityId avatar) ? Find(avatar) : null;

        /// <summary>
        /// Copies the changes from the replicated state. It runs under the session's lock, and raises no events.
        /// </summary>
        private protected void CopyChanges(ReplicatedState state, PlayerId self, int ticksPerSecond, bool includeRemoved)
        {
            Now = new Moment(state.Progress.Newest ?? default, 0, ticksPerSecond);
            Tick? horizon = state.Progress.Timeline.Horizon;
            ViewTime = horizon?.Since(Now.Tick) < 0 ? new Moment(horizon.Value, 0, ticksPerSecond) : Now;
            state.Entities.ReleaseHeld(horizon);
            Replicas.TakeUpdates(state);
            while (state.Entities.TakeChanged() is EntityRecord record)
            {
                bool isNew = record.GameEntity == null;
                if (isNew && (!record.HasAllPartsFor(self) || Replicas.Lacks(record)))
                {
                    // The record is queued again when a part or a collection arrives, or when its completeness becomes known.
                    continue;
                }
                int? age = null;
                if (horizon is Tick drawn && record.History is { Count: > 0 } history && !(record.Kind.Index == 0 && record.Owner == self))
                {
                    if (history.TickOf(0).Since(drawn) > 0)
                    {
                        state.Entities.Hold(record);
                    }
                    if (isNew && Timeline.FirstTick(record.Kind, history).Since(drawn) > 0)
                    {
                        continue;
                    }
                    age = history.AgeAt(drawn);
                }
                record.GameEntity ??= _idle.Count > 0 ? _idle.Pop() : new Entity(this, _layout.MaxComponents);
                PlayerId? previousOwner = isNew ? null : record.GameEntity.Owner;
                PlayerId? owner = record.Owner.Number == 0 ? null : record.Owner;
                bool lacksOwnPart = record.LacksOwnPart(self) || (owner == self && Replicas.Lacks(record, Audience.Owner));
                if (record.GameEntity.Apply(record, lacksOwnPart ? previousOwner : owner, isNew, age))
                {
                    _changed.Enqueue(record.GameEntity);
                }
                // The changes that the timeline still holds back are reported if it ends before it reaches them.
                record.ChangedMask = age > 0 ? record.GameEntity.DifferencesFrom(record) : 0;
            }
            Replicas.DropForgotten(state.Entities);
            if (includeRemoved)
            {
                state.Entities.Sweep(state.Progress, keep: 0);
                while (state.Entities.TakeRemoved() is Entity entity)
                {
                    _removed.Enqueue(entity);
                }
            }
        }

        private protected void RaiseChanges()
        {
            while (_changed.TryDequeue(out Entity entity))
            {
                if (entity.ListIndex < 0)
                {
                    Register(entity);
                    Show(entity, raisesMove: true);
                }
                else if (entity.Kind != _layout.Effect)
                {
                    RaisePlayerMoved(entity);
                    Events.Raise(_entityChanged, entity);
                }
                entity.ClearChanges();
            }
        }

        private protected void RaiseRemovals()
        {
            while (_removed.TryDequeue(out Entity entity))
            {
                Hide(entity);
                if (_known.TryGetValue(entity.Id, out Entity known) && known == entity)
                {
                    _known.Remove(entity.Id);
                }
                _idle.Push(entity);
            }
        }

        /// <summary>Starts the view of a room. The room's first state must already have been copied.</summary>
        private protected void OnJoined(PlayerId self, List<PlayerInfo> players)
        {
            Self = self;
            foreach (Entity entity in _changed)
            {
                Register(entity);
                entity.ClearChanges();
            }
            Events.Raise(_joined, players.FindAll(TryAddPlayer).ConvertAll(Describe));
            RaiseChanges();
        }

        private protected void OnPlayerEntered(PlayerInfo info)
        {
            if (TryAddPlayer(info))
            {
                Events.Raise(_playerEntered, Describe(info));
                if (_known.TryGetValue(info.Avatar, out Entity avatar))
                {
                    Show(avatar, raisesMove: false);
                }
            }
        }

        // The player's entity is removed first, because no event for a player may follow PlayerLeft.
        private protected void OnPlayerLeft(PlayerId player)
        {
            if (player == Self)
            {
                ClearRoom();
            }
            else if (_avatars.ContainsKey(player))
            {
                Hide(Find(player));
                _avatars.Remove(player);
                Events.Raise(_playerLeft, player);
            }
        }

        // If a handler disposes of the client, this method is re-entered, and the inner call finishes the work.
        private protected void ClearRoom()
        {
            _leavingPlayer ??= Self;
            Self = null;
            if (_leavingPlayer == null)
            {
                return;
            }
            OnLeavingRoom();
            while (_entities.Count + _effects.Count > 0)
            {
                Hide(_entities.Count > 0 ? _entities[^1] : _effects[^1]);
            }
            new List<Sector>(_sectors).ForEach(UnloadSector);
            _avatars.Clear();
            _known.Clear();
            _effectNames.Clear();
            _removed.Clear();
            Replicas.Clear();
            if (_leavingPlayer is PlayerId self)
            {
                _leavingPlayer = null;
                Events.Raise(_playerLeft, self);
            }
        }

        private protected void SetEffectName(uint pool, string name)
        {
            if (pool >= Limits.EffectPools || !_effectNames.TryAdd((int)pool, name))
            {
                return;
            }
            foreach (Entity entity in _known.Values)
            {
                if (entity.Kind == _layout.Effect)
                {
                    Show(entity, raisesMove: false);
                }
                if (Self == null)
                {
                    // A handler has disposed of the client, which emptied the dictionary.
                    return;
                }
            }
        }

        private protected void LoadSector(Sector sector)
        {
            if (_sectors.Count < Limits.Sectors && _sectors.Add(sector))
            {
                Events.Raise(_sectorLoaded, sector);
            }
        }

        private protected void UnloadSector(Sector sector)
        {
            if (_sectors.Remove(sector))
            {
                Events.Raise(_sectorUnloaded, sector);
            }
        }

        /// <summary>Called just before <see cref="EntityAppeared"/> is raised.</summary>
        private protected abstract void OnAppearing(Entity entity);

        /// <summary>Called before the events for leaving a room are raised.</summary>
        private protected abstract void OnLeavingRoom();

        private bool TryAddPlayer(PlayerInfo info) => _avatars.Count < Limits.Entities && _avatars.TryAdd(info.Player, info.Avatar);

        private RosterEntry Describe(PlayerInfo info) => new(
            info.Player,
            info.Player == Self,
            _known.TryGetValue(info.Avatar, out Entity avatar) ? avatar.Position : info.Position);

        private Effect Describe(Entity effect) => new(
            effect.Id,
            _effectNames[effect.Pool],
            effect.Position,
            TimeSpan.FromSeconds(Math.Max(0, ViewTime.Tick.Since(effect.Get(_layout.EffectStart))) / (double)Now.TicksPerSecond));

        // Between two polls, an entity may have left the area of interest and returned as another object.
        private void Register(Entity entity)
        {
            if (_known.TryGetValue(entity.Id, out Entity earlier) && earlier != entity)
            {
                Hide(earlier);
            }
            _known[entity.Id] = entity;
            entity.Pool = entity.Kind == _layout.Effect ? entity.Get(_layout.EffectPool) : 0;
        }

        private void Show(Entity entity, bool raisesMove)
        {
            bool isEffect = entity.Kind == _layout.Effect;
            bool isKnown = isEffect ? _effectNames.ContainsKey(entity.Pool) : entity.Kind.Index != 0 || IsAvatar(entity);
            if (entity.ListIndex >= 0 || !isKnown || Self == null)
            {
                return;
            }
            List<Entity> list = isEffect ? _effects : _entities;
            entity.ListIndex = list.Count;
            entity.Tag = null;
            list.Add(entity);
            if (isEffect)
            {
                Events.Raise(_effectStarted, Describe(entity));
                return;
            }
            OnAppearing(entity);
            Events.Raise(_entityAppeared, entity);
            if (raisesMove)
            {
                // A player that becomes visible also raises PlayerMoved, for games that use only the player events.
                RaisePlayerMoved(entity);
            }
        }

        private bool IsAvatar(Entity entity) =>
            entity.Owner is PlayerId owner && _avatars.TryGetValue(owner, out NetworkEntityId avatar) && avatar == entity.Id;

        private void RaisePlayerMoved(Entity entity)
        {
            if (_playerMoved.Handlers.Length > 0 && entity.Kind.Index == 0 && entity.HasMoved && entity.Owner is PlayerId player)
            {
                Events.Raise(_playerMoved, player, entity.Position);
            }
        }

        private void Hide(Entity? entity)
        {
            if (entity is not { ListIndex: >= 0 })
            {
                return;
            }
            List<Entity> list = entity.Kind == _layout.Effect ? _effects : _entities;
            Entity last = list[^1];
            list[entity.ListIndex] = last;
            last.ListIndex = entity.ListIndex;
            list.RemoveAt(list.Count - 1);
            entity.ListIndex = -1;
            if (list == _effects)
            {
                Events.Raise(_effectEnded, Describe(entity));
            }
            else
            {
                Events.Raise(_entityGone, entity);
            }
        }
    }
}
