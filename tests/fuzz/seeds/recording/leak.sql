INSERT INTO clock VALUES (60);
INSERT INTO fact VALUES (0, 'run.finished', '1'), (0, 'run.started', '1700000000'), (0, 'run.rank', '1'), (0, 'run.world_size', '4'), (0, 'host.limit', '8e9'), (0, 'nvml.state', 'ok');
INSERT INTO device VALUES (0, 'GPU-0', 'GPU', 8e9, 90);
INSERT INTO process VALUES (1, 10, 0, 1, 1, 0, 60, 1, 0, 'a.py', 'python a.py', 'u'), (2, 11, 1, 1, 1, 1, 59, -1, 9, 'worker', 'w', 'u');
INSERT INTO frame VALUES (1, 'step', 'a.py', 7, 'x = y', NULL, 0, 1, 1), (2, NULL, NULL, 0, NULL, 'libcuda.so.1', 64, 0, 0);
INSERT INTO packed_stack VALUES (1, '[2,1]');
INSERT INTO site VALUES (1, 1, 0, 1, 'tensor', 'pytorch', NULL, 0), (2, 2, -1, 1, 'heap', NULL, 'libc.so.6', 0);
INSERT INTO series VALUES (1, 1, 1, 0, 'site.bytes'), (2, 1, 1, 0, 'site.count'), (3, 1, 0, 0, 'pytorch.allocated'), (4, 0, 0, 0, 'gpu.used'), (5, 1, 0, -1, 'gpu.launches'), (6, 2, 2, -1, 'site.bytes'), (7, 2, 0, -1, 'host.footprint'), (8, 1, 0, 0, 'gpu.process_bytes');
WITH RECURSIVE t(time) AS (SELECT 0 UNION ALL SELECT time + 1 FROM t LIMIT 60) INSERT INTO new_sample SELECT id, time, time * 1e8, NULL, NULL FROM t, series;
