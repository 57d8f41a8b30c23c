<!-- `arena` with fields for the map's inspector to show. Arena's clients can play it, and `showcase.json` is a save for it. -->
<schema name="arena" version="2">
  <entity name="Player">
    <vector name="position" min="-50" max="50" precision="0.01"/>
    <string name="motto" max="40" default="&lt;script&gt;alert(1)&lt;/script&gt;"/>
    <bool name="is_ready" default="true"/>
    <ulong name="gold" audience="owner" saved="true"/>
    <list name="bag" max="1000" audience="owner" saved="true"><enum name="gem" type="Gem"/><byte name="count"/></list>
    <map name="keys" max="8" saved="true"><ushort name="door"/><string max="16"/></map>
  </entity>
  <enum name="Gem"><value name="Opal"/><value name="Ruby"/></enum>
  <queue name="duel" size="2"/>
</schema>
