<schema name="inventory">
  <entity name="Player">
    <vector name="position" min="-50 0 -50" max="50 10 50" precision="0.01"/>
  </entity>
  <!-- A player picks something up. -->
  <packet name="C_Pick"><bool name="is_gem"/></packet>
  <!-- All that a player holds. It is sent once it has been loaded, and after each change. -->
  <packet name="Inventory"><uint name="ore"/><uint name="gems"/></packet>
</schema>
