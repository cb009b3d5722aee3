apiVersion: 1
datasources:
  - name: Callproof
    uid: callproof
    type: grafana-clickhouse-datasource
    access: proxy
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: reader
      defaultDatabase: callproof
      queryTimeout: "60"
    secureJsonData:
      password: $READER_PASSWORD
