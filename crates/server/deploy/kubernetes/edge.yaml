# Raise net.core.rmem_max and wmem_max on the nodes to runtime.socket_buffer_bytes: a pod can't.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: relaykit-edge
spec:
  selector:
    matchLabels: { app: relaykit-edge }
  template:
    metadata:
      labels: { app: relaykit-edge }
    spec:
      nodeSelector: { relaykit/edge: "true" }
      # The taint keeps other pods off the nodes that a flood can reach.
      tolerations:
        - { key: relaykit/edge, operator: Exists }
      # Players' addresses arrive unchanged, with no NAT on the node.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      terminationGracePeriodSeconds: 100
      automountServiceAccountToken: false
      securityContext:
        # Only user 0 gets an added capability. The edge drops it once the players' lane is attached.
        runAsUser: 0
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: edge
          image: relaykit-server
          args:
            - edge
            - --config=/etc/relaykit/relaykit.toml
            - --key-file=/run/relaykit/key
            - --listen=0.0.0.0:7000
            - --metrics=$(NODE_IP):9700
            - --egress=0=relaykit-egress-0.relaykit-egress:7100
            - --egress=1=relaykit-egress-1.relaykit-egress:7100
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef: { fieldPath: status.hostIP }
          ports:
            - { name: players, containerPort: 7000, protocol: UDP }
            - { name: metrics, containerPort: 9700 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          resources:
            requests: { cpu: "1", memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [BPF] }
          volumeMounts:
            - { name: config, mountPath: /etc/relaykit }
            - { name: secrets, mountPath: /run/relaykit }
      volumes:
        - name: config
          configMap: { name: relaykit-relays }
        - name: secrets
          secret: { secretName: relaykit-edge-key, defaultMode: 0440 }
