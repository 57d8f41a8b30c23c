<schema name="asteroids">
  <entity name="Player">
    <vector name="position" min="-32" max="32" precision="0.01"/>
  </entity>
  <entity name="Asteroid">
    <motion name="position" max-speed="16"/>
    <spin name="rotation" max-speed="1" precision="0.001"/>
    <float name="radius" min="0.25" max="1" precision="0.01"/>
  </entity>
</schema>
