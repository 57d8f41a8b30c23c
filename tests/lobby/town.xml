<schema name="town">
  <enum name="Map"><value name="Desert"/><value name="Forest"/></enum>
  <room-type name="Dungeon"><enum name="map" type="Map"/><byte name="size" min="1" max="8"/></room-type>
  <room-type name="Race"><string name="track" max="1000"/></room-type>
  <struct name="Notes"><byte name="visits"/></struct>
  <room state="Notes" grace-seconds="5"/>

  <packet name="Chat"><string name="text"/></packet>
  <call name="Count"><bool name="later"/><result><uint name="players"/></result></call>
</schema>
