<schema name="squad">
  <room grace-seconds="30"/>
  <queue name="duo" size="2"/>

  <entity name="Player">
    <vector name="position" min="-50" max="50" precision="0.01"/>
  </entity>

  <!-- A client sends only the text. The server adds the sender, so nobody can forge it. -->
  <packet name="C_Chat"><string name="text" max="200"/></packet>
  <packet name="S_Chat"><ulong name="from"/><string name="text" max="200"/></packet>
</schema>
