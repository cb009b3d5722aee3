apiVersion: 1
providers:
  - name: callproof
    folder: Callproof
    type: file
    options:
      path: /etc/grafana/callproof
