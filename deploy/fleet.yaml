# An Agones fleet whose servers share one room directory, and a Service for a backend to ask any of them for
# tokens. It needs your image, a Valkey at `valkey`, and:
#   roomcast keygen > secret && kubectl create secret generic roomcast --from-file=secret
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: roomcast
spec:
  replicas: 3
  # Scaling down takes the servers with the most free seats first.
  priorities:
    - { type: Counter, key: players, order: Descending }
  template:
    spec:
      # One for each of --threads, from 7777 up.
      ports:
        - { name: default, portPolicy: Dynamic, containerPort: 7777, protocol: UDP }
      health: { initialDelaySeconds: 10, periodSeconds: 5, failureThreshold: 3 }
      counters:
        players: { count: 0, capacity: 1024 }
      template:
        metadata:
          labels: { app: roomcast }
        spec:
          # Above --drain-seconds.
          terminationGracePeriodSeconds: 40
          containers:
            - name: roomcast
              image: registry.example.com/roomcast:0.1.0
              args: [serve, --agones, "--directory=redis://valkey:6379", --secret-file=/etc/roomcast/secret]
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
apiVersion: v1
kind: Service
metadata:
  name: roomcast
spec:
  selector: { app: roomcast }
  ports:
    - { name: http, port: 7780 }
