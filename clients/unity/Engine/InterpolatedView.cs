using System.Collections.Generic;
using UnityEngine;

namespace Roomcast.Engine
{
    /// <summary>
    /// Moves its GameObject smoothly by interpolating between the ticks that have arrived. It also rotates the object,
    /// using the kind's first rotation or spin field. If your game has not set
    /// <see cref="RoomClient.Interpolation"/>, the view turns it on, with <see cref="Interpolation.DelayEvents"/>. A
    /// subclass may define its own Update method.
    /// </summary>
    public class InterpolatedView : EntityView
    {
        private Kind _kind;
        private Field<System.Numerics.Quaternion> _rotation;
        private Field<Spin> _spin;

        /// <inheritdoc/>
        protected internal override void OnAppeared()
        {
            EnableInterpolation(Client);
            if (_kind != Entity.Kind)
            {
                _kind = Entity.Kind;
                _rotation = FindFirstField<System.Numerics.Quaternion>(_kind.Fields);
                _spin = FindFirstField<Spin>(_kind.Fields);
            }
            OnChanged();
            UpdateTransform();
        }

        /// <inheritdoc/>
        protected internal override void OnChanged() { }

        internal static void EnableInterpolation(RoomClient client) => client.Interpolation ??= new Interpolation { DelayEvents = true };

        /// <summary>The first step of each frame, before other scripts update.</summary>
        internal virtual void Interpolate() => UpdateTransform();

        /// <summary>The second step of each frame. It runs after every view has finished the first step.</summary>
        internal virtual void Predict() { }

        private void UpdateTransform()
        {
            transform.position = Client.DrawnPosition(Entity).ToUnity();
            if (_rotation != null && Entity.Has(_rotation))
            {
                transform.rotation = Client.Drawn(Entity, _rotation).ToUnity();
            }
            else if (_spin != null && Entity.Has(_spin))
            {
                transform.rotation = Client.Drawn(Entity, _spin).Rotation.ToUnity();
            }
        }

        private Field<T> FindFirstField<T>(IReadOnlyList<FieldDef> fields)
        {
            for (int i = 0; i < fields.Count; i++)
            {
                if (fields[i].Type is FieldType<T>)
                {
                    return _kind.Field<T>(fields[i].Name);
                }
            }
            return null;
        }
    }
}
