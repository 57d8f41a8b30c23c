<schema name="keep">
  <enum name="Map"><value name="Desert"/><value name="dark_forest"/></enum>
  <room-type name="Dungeon"><enum name="map" type="Map"/><byte name="size" min="1" max="8"/></room-type>
  <room-type name="Race"><string name="track" max="1000"/><bool name="night"/><float name="grip"/><ulong name="seed"/><int name="handicap"/></room-type>
  <room grace-seconds="5" saved="true"/>

  <!-- A player's handler for this packet has the same name as the hook for direct messages. -->
  <packet name="DirectMessage" relay="room"><string name="text"/></packet>
  <packet name="Chat"><string name="text" max="5000"/></packet>
  <call name="Count"><bool name="later"/><result><uint name="players"/></result></call>
  <call name="Travel"><string name="room"/></call>
</schema>
