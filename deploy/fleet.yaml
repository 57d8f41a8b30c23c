# An Agones fleet whose servers share one room directory, the fleet's autoscaler, and a Service through which a backend
# can ask any server for tokens. You need Agones' CountsAndLists feature, your own image, a Valkey server at the host
# name `valkey`, and this secret:
#   roomcast keygen > secret && kubectl create secret generic roomcast --from-file=secret
# If your game saves anything, add `--from-literal=store=postgres://…` to that command.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: roomcast
spec:
  # This is only the initial count. The autoscaler below changes it.
  replicas: 3
  # A server with players is Allocated, so scaling down and updates remove only empty servers. If Agones needs to remove
  # more, it puts this label on servers that have players. A labelled server is the last choice for new rooms, and shuts
  # down when it is empty.
  allocationOverflow:
    labels: { roomcast/surplus: "true" }
  # The servers with the most free slots are chosen first. `Packed` would choose by node, and ignore these priorities.
  scheduling: Distributed
  priorities:
    - { type: Counter, key: players, order: Descending }
  template:
    spec:
      # A node drain may evict a server. The server gets SIGTERM, and its players have --drain-seconds to finish.
      eviction: { safe: Always }
      # List one port for each event loop (--threads), counting up from 7777.
      ports:
        - { name: default, portPolicy: Dynamic, containerPort: 7777, protocol: UDP }
      health: { initialDelaySeconds: 10, periodSeconds: 5, failureThreshold: 3 }
      # Keep the capacity equal to --max-players.
      counters:
        players: { count: 0, capacity: 1024 }
      template:
        metadata:
          labels: { app: roomcast }
        spec:
          # Keep this above --drain-seconds plus the time that your saves need, and within the ten minutes that the
          # cluster autoscaler waits.
          terminationGracePeriodSeconds: 570
          containers:
            - name: roomcast
              image: registry.example.com/roomcast:0.1.0
              args:
                - serve
                - --agones
                - --directory=redis://valkey:6379
                - --secret-file=/etc/roomcast/secret
                - --drain-seconds=540
              env:
                - name: ROOMCAST_STORE
                  valueFrom:
                    secretKeyRef: { name: roomcast, key: store, optional: true }
              readinessProbe:
                httpGet: { path: /healthz, port: 7780 }
                periodSeconds: 2
                failureThreshold: 1
              resources:
                requests: { cpu: "1", memory: 512Mi }
              volumeMounts:
                - { name: secret, mountPath: /etc/roomcast, readOnly: true }
          volumes:
            - name: secret
              secret: { secretName: roomcast }
---
# Keeps as many player slots free as one server has, with 3 to 30 servers. Give the buffer as a number, because a
# percentage has no effect until a server is Allocated.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: roomcast
spec:
  fleetName: roomcast
  policy:
    type: Counter
    counter: { key: players, bufferSize: 1024, minCapacity: 3072, maxCapacity: 30720 }
  sync:
    type: FixedInterval
    fixedInterval: { seconds: 10 }
---
apiVersion: v1
kind: Service
metadata:
  name: roomcast
spec:
  selector: { app: roomcast }
  ports:
    - { name: http, port: 7780 }
