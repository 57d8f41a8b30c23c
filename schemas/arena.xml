<!-- The room protocol alone, on a floor of 100 m by 100 m. -->
<schema name="arena">
  <entity name="Player">
    <vector name="position" min="-50" max="50" precision="0.01"/>
  </entity>
  <queue name="duel" size="2"/>
</schema>
