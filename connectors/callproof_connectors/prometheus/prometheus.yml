# Scrapes every Callproof service on this host, at its default port. List each instance that you
# run, and remove the jobs of services that you do not.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - callproof.rules.yml

alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:9093"]}]

scrape_configs:
  - job_name: callproof-worker
    static_configs: [{targets: ["127.0.0.1:9461"]}]
  - job_name: callproof-sink
    static_configs: [{targets: ["127.0.0.1:9462"]}]
  - job_name: callproof-alerts
    static_configs: [{targets: ["127.0.0.1:9463"]}]
  - job_name: callproof-canary
    static_configs: [{targets: ["127.0.0.1:9465"]}]
  - job_name: callproof-gateway
    static_configs: [{targets: ["127.0.0.1:9466"]}]
  - job_name: callproof-serve
    static_configs: [{targets: ["127.0.0.1:9467"]}]
