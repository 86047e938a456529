# Most keys, once.
url: ${SHEDLOCK_URL}
max_concurrent: 4
shutdown_grace: 1m
jobs:
  - name: report
    cron: "0 0/1 * * * ?"
    zone: Asia/Shanghai
    at_most_for: PT20M
    at_least_for: PT30S
    catch_up: 1
    retries: 2
    retry_delay: 1m
    shell: /bin/bash
    stdin: "yes\n"
    output: log
    on_failure: ./page
    on_success: [./ping, ok]
    hook_timeout: 1m
    command: ./report.sh "$HOME"
  - name: 报表
    fixed_rate: 10s
    keep_alive: 3s
    initial_delay: 1m
    jitter: 500
    overlap: 3
    grace: 2s
    dir: /srv
    env:
      MODE: 007
    command: [sleep, 1.50, no, ""]
  - name: sweep
    fixed_delay: 1h
    local: true
    enabled: false
    command: |
      cd /tmp
      ./sweep
