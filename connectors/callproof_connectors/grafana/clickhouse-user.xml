<!-- For ClickHouse's users.d: a user that can read Callproof's database, and nothing else. -->
<clickhouse>
    <profiles>
        <callproof_reader>
            <readonly>1</readonly>
            <max_execution_time>60</max_execution_time>
            <constraints>
                <!-- Grafana's driver sets this on every query. -->
                <max_execution_time>
                    <changeable_in_readonly/>
                </max_execution_time>
            </constraints>
        </callproof_reader>
    </profiles>
    <users>
        <reader>
            <password from_env="READER_PASSWORD"/>
            <networks>
                <ip>::/0</ip>
            </networks>
            <profile>callproof_reader</profile>
            <quota>default</quota>
            <grants>
                <query>GRANT SELECT ON callproof.*</query>
            </grants>
        </reader>
    </users>
</clickhouse>
