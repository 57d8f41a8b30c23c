<schema name="MyGame">
  <!-- A player who loses the connection has 30 seconds to come back. -->
  <room grace-seconds="30"/>

  <!-- The server sends these fields to the clients whenever they change. -->
  <entity name="Player">
    <vector name="position" min="-20 0 -20" max="20 5 20" precision="0.01"/>
    <bool name="it"/>
    <uint name="score"/>
  </entity>

  <!-- A call (RPC) gets an answer. -->
  <call name="Catch"><player name="target"/></call>

  <!-- A packet whose name starts with C_ comes from a client. One with S_ comes from the server. -->
  <packet name="C_Chat"><string name="text" max="200"/></packet>
  <packet name="S_Chat"><player name="from"/><string name="text" max="200"/></packet>
  <packet name="S_Caught"><player name="by"/><player name="target"/></packet>
</schema>
