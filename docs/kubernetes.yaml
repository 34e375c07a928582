# `zapbox serve` on Kubernetes. container.md has the steps.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zapbox
spec:
  # A bot has one poller, and the state is SQLite.
  replicas: 1
  serviceName: zapbox
  selector:
    matchLabels: {app.kubernetes.io/name: zapbox}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zapbox}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start would open keys and the state to the group, and ssh would refuse its keys.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: configure
          # Replace it with the name that you pushed the image under.
          image: &image zapbox:0.1.0
          args: [config, set, projects_root, /projects]
          securityContext: &hardened
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: projects, mountPath: /projects}
            - {name: state, mountPath: /state}
            - {name: home, mountPath: /home/zapbox}
      containers:
        - name: zapbox
          image: *image
          args: [serve, --token-file, /run/secrets/zapbox/telegram-token]
          securityContext: *hardened
          # Ready once a chat is linked. As a liveness probe, it would restart the pod while you link.
          readinessProbe:
            exec: {command: [zapbox, health]}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          volumeMounts:
            - {name: projects, mountPath: /projects}
            - {name: state, mountPath: /state}
            # Agents' logins, the git identity, SSH keys and zapbox's configuration.
            - {name: home, mountPath: /home/zapbox}
            - {name: token, mountPath: /run/secrets/zapbox, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: zapbox, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: projects}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
