<schema name="tag">
  <entity name="Player">
    <vector name="position" min="-20" max="20" precision="0.01"/>
    <bool name="it"/>
    <uint name="score"/>
  </entity>
  <call name="Catch"><player name="target"/></call>
  <packet name="S_Tagged"><player name="by"/><player name="target"/></packet>
</schema>
