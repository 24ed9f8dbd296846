BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE clusters (
	cluster TEXT NOT NULL, 
	first_start BIGINT NOT NULL, 
	scheduler TEXT NOT NULL, 
	cursor TEXT, 
	PRIMARY KEY (cluster)
);
INSERT INTO "clusters" VALUES('lab',1789999000,'slurm','1790000000');
CREATE TABLE finished (
	cluster TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	state TEXT NOT NULL, 
	jobs BIGINT NOT NULL, 
	PRIMARY KEY (cluster, queue, state)
);
INSERT INTO "finished" VALUES('lab','batch','completed',1);
INSERT INTO "finished" VALUES('lab','batch','failed',1);
CREATE TABLE jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	attempt TEXT NOT NULL, 
	end_time BIGINT NOT NULL, 
	cluster TEXT NOT NULL, 
	user TEXT NOT NULL, 
	project TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	state TEXT NOT NULL, 
	exit_reason TEXT NOT NULL, 
	flags TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	array_id TEXT, 
	name TEXT NOT NULL, 
	reason TEXT, 
	submit_time BIGINT NOT NULL, 
	start_time BIGINT, 
	task_count DOUBLE NOT NULL, 
	wait_seconds DOUBLE, 
	elapsed_seconds DOUBLE, 
	time_limit_seconds DOUBLE, 
	priority DOUBLE, 
	cpus DOUBLE, 
	memory_gib DOUBLE, 
	gpus DOUBLE, 
	node_count DOUBLE, 
	cpu_used DOUBLE, 
	cpu_measured DOUBLE, 
	gpu_used DOUBLE, 
	gpu_measured DOUBLE, 
	peak_gib DOUBLE, 
	cpu_unused DOUBLE, 
	memory_unused DOUBLE, 
	gpu_unused DOUBLE, 
	peak_is_upper_bound BOOLEAN NOT NULL, 
	lot SMALLINT NOT NULL, 
	origin SMALLINT NOT NULL, 
	awaited BOOLEAN, 
	counted BOOLEAN NOT NULL, 
	imported_at BIGINT, 
	search TEXT NOT NULL, 
	hosts TEXT, 
	record TEXT NOT NULL
);
INSERT INTO "jobs" VALUES(1,'1.1',1789999900,'lab','ada','physics','batch','completed','','','1',NULL,'Zürich',NULL,1789996000,1789996300,1.0,300.0,3600.0,NULL,NULL,4.0,8.0,NULL,1.0,7200.0,14400.0,NULL,NULL,2.0,7200.0,21600.0,NULL,0,3,3,NULL,1,NULL,'1
zürich
ada
physics
batch',',n1,','{"0":"lab","1":"1","2":"1","3":"1.1","4":"ada","5":"completed","6":"COMPLETED","7":1789996000,"8":"Zürich","9":"physics","11":"batch","28":1789996300,"29":1789999900,"31":3600,"36":4,"37":8589934592,"39":1,"42":"n1","54":{"0":7200,"3":"accounting","5":2147483648}}');
INSERT INTO "jobs" VALUES(2,'2_1.1',1789999900,'lab','bob','physics','batch','failed','error','','2_1','2','job-2_1',NULL,1789996000,1789996300,1.0,300.0,3600.0,NULL,NULL,4.0,8.0,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,3,NULL,1,NULL,'2_1
job-2_1
bob
physics
batch',',n1,','{"0":"lab","1":"2_1","2":"2_1","3":"2_1.1","4":"bob","5":"failed","6":"FAILED","7":1789996000,"8":"job-2_1","9":"physics","11":"batch","15":"2","16":"1","23":"error","24":3,"28":1789996300,"29":1789999900,"31":3600,"36":4,"37":8589934592,"39":1,"42":"n1"}');
CREATE TABLE node_totals (
	cluster TEXT NOT NULL, 
	span INTEGER NOT NULL, 
	start BIGINT NOT NULL, 
	node TEXT NOT NULL, 
	jobs INTEGER NOT NULL, 
	failed INTEGER NOT NULL, 
	node_failures INTEGER NOT NULL, 
	PRIMARY KEY (cluster, span, start, node)
)
 WITHOUT ROWID

;
INSERT INTO "node_totals" VALUES('lab',3600,1789999200,'n1',2,1,0);
INSERT INTO "node_totals" VALUES('lab',86400,1789948800,'n1',2,1,0);
CREATE TABLE open_runs (
	cluster TEXT NOT NULL, 
	attempt TEXT NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (cluster, attempt)
);
INSERT INTO "open_runs" VALUES('lab','3.1','{"0":"lab","1":"3","2":"3","3":"3.1","4":"ada","5":"running","6":"RUNNING","7":1789996000,"8":"job-3","9":"physics","11":"batch","28":1789996300,"31":3600,"36":4,"37":8589934592,"39":1,"42":"n1","52":"/home/ada/%j.out"}');
CREATE TABLE totals (
	rollup SMALLINT NOT NULL, 
	start BIGINT NOT NULL, 
	cluster TEXT NOT NULL, 
	user TEXT NOT NULL, 
	project TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	state TEXT NOT NULL, 
	exit_reason TEXT NOT NULL, 
	flags TEXT NOT NULL, 
	records DOUBLE NOT NULL, 
	jobs DOUBLE NOT NULL, 
	completed DOUBLE NOT NULL, 
	failed DOUBLE NOT NULL, 
	cancelled DOUBLE NOT NULL, 
	requeued DOUBLE NOT NULL, 
	unknown DOUBLE NOT NULL, 
	turnaround_seconds DOUBLE NOT NULL, 
	started DOUBLE NOT NULL, 
	wait_seconds DOUBLE NOT NULL, 
	run_seconds DOUBLE NOT NULL, 
	measured DOUBLE NOT NULL, 
	cpu_used DOUBLE NOT NULL, 
	cpu_measured DOUBLE NOT NULL, 
	gpu_used DOUBLE NOT NULL, 
	gpu_measured DOUBLE NOT NULL, 
	memory_used DOUBLE NOT NULL, 
	memory_measured DOUBLE NOT NULL, 
	memory_upper_bounds DOUBLE NOT NULL, 
	limit_used DOUBLE NOT NULL, 
	limit_asked DOUBLE NOT NULL, 
	cpu_allocated DOUBLE NOT NULL, 
	memory_allocated DOUBLE NOT NULL, 
	gpu_allocated DOUBLE NOT NULL, 
	node_allocated DOUBLE NOT NULL, 
	cpu_unused DOUBLE NOT NULL, 
	memory_unused DOUBLE NOT NULL, 
	gpu_unused DOUBLE NOT NULL, 
	PRIMARY KEY (rollup, start, cluster, user, project, queue, state, exit_reason, flags)
)
 WITHOUT ROWID

;
INSERT INTO "totals" VALUES(1,1789999200,'lab','','','batch','','','',2.0,2.0,1.0,1.0,0.0,0.0,0.0,7800.0,2.0,600.0,7200.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,28800.0,57600.0,0.0,7200.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(2,1789948800,'lab','','','batch','completed','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(2,1789948800,'lab','','','batch','failed','error','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(3,1789999200,'lab','','','batch','completed','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(3,1789999200,'lab','','','batch','failed','error','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(4,1789516800,'lab','ada','physics','batch','','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(4,1789516800,'lab','bob','physics','batch','','','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(5,1789948800,'lab','ada','physics','batch','','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(5,1789948800,'lab','bob','physics','batch','','','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(6,1789999200,'lab','ada','physics','batch','','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(6,1789999200,'lab','bob','physics','batch','','','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(7,1789516800,'lab','ada','physics','batch','completed','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(7,1789516800,'lab','bob','physics','batch','failed','error','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(8,1789948800,'lab','ada','physics','batch','completed','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(8,1789948800,'lab','bob','physics','batch','failed','error','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
INSERT INTO "totals" VALUES(9,1789999200,'lab','ada','physics','batch','completed','','',1.0,1.0,1.0,0.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,1.0,7200.0,14400.0,0.0,0.0,7200.0,28800.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,7200.0,21600.0,0.0);
INSERT INTO "totals" VALUES(9,1789999200,'lab','bob','physics','batch','failed','error','',1.0,1.0,0.0,1.0,0.0,0.0,0.0,3900.0,1.0,300.0,3600.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,14400.0,28800.0,0.0,3600.0,0.0,0.0,0.0);
CREATE TABLE withdrawn (
	cluster TEXT NOT NULL, 
	attempt TEXT NOT NULL, 
	PRIMARY KEY (cluster, attempt)
);
CREATE UNIQUE INDEX jobs_attempt ON jobs (attempt, cluster);
CREATE INDEX jobs_job_id ON jobs (job_id);
CREATE INDEX jobs_end ON jobs (end_time, cluster, search);
CREATE INDEX jobs_user ON jobs (user, end_time, cluster, lot, name, cpu_unused, memory_unused, gpu_unused);
CREATE INDEX jobs_project ON jobs (project, end_time, cluster, lot, cpu_unused, memory_unused, gpu_unused);
CREATE INDEX jobs_queue ON jobs (queue, end_time, cluster);
CREATE INDEX jobs_state ON jobs (state, end_time) WHERE state <> 'completed';
CREATE INDEX jobs_exit_reason ON jobs (exit_reason, end_time) WHERE exit_reason <> '';
CREATE INDEX jobs_flags ON jobs (end_time, flags) WHERE flags <> '';
CREATE INDEX jobs_array ON jobs (array_id, end_time) WHERE array_id IS NOT NULL;
CREATE INDEX jobs_lot ON jobs (queue, lot, end_time) WHERE lot > 1;
CREATE INDEX jobs_cpu_unused ON jobs (cpu_unused, end_time, cluster, queue) WHERE cpu_unused > 0;
CREATE INDEX jobs_memory_unused ON jobs (memory_unused, end_time, cluster, queue) WHERE memory_unused > 0;
CREATE INDEX jobs_gpu_unused ON jobs (gpu_unused, end_time, cluster, queue) WHERE gpu_unused > 0;
CREATE INDEX jobs_awaited ON jobs (awaited) WHERE awaited IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
COMMIT;
