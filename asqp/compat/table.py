"""Where each module and name of release 0.4.0 is. All paths lack their leading `asqp.`."""

#: The packages that are gone.
PACKAGES = ("cluster", "sweep", "sweep.search")

#: Each module that is gone, with the one that has its names, apart from those below.
MODULES = {
    "cluster.chores": "compat.executors",
    "cluster.joined": "executors.cluster",
    "cluster.local": "executors.local_ray",
    "cluster.nodes": "executors.nodes",
    "cluster.suspects": "executors.avoided_nodes",
    "cluster.trials": "executors.tune",
    "cluster.watchdog": "executors.watchdog",
    "model.packed.past": "model.packed.kv_cache",
    "model.shelf": "model.cache",
    "predict.pieces": "data.texts.pieces",
    "report.axes": "plan.axes",
    "rewrite.answers": "store.answers",
    "settings": "config.settings",
    "sweep.attempt": "tasks.attempt",
    "sweep.board": "launcher.status_file",
    "sweep.brake": "scheduling.stopping",
    "sweep.checkpoints": "tasks.checkpoints",
    "sweep.cleaning": "store.cleaning",
    "sweep.costs": "plan.costs",
    "sweep.crew": "executors.ray_executor",
    "sweep.defaults": "plan.defaults",
    "sweep.disk": "scheduling.disk",
    "sweep.dispatch": "scheduling.dispatch",
    "sweep.forecast": "scheduling.forecast",
    "sweep.gauge": "launcher.progress",
    "sweep.grid": "plan.grid",
    "sweep.hardware": "hardware",
    "sweep.inputs": "plan.inputs",
    "sweep.job": "tasks.task",
    "sweep.keys": "plan.keys",
    "sweep.launch": "launcher.launch",
    "sweep.logbook": "launcher.wandb_logger",
    "sweep.nodes": "config.nodes",
    "sweep.origins": "plan.origins",
    "sweep.placement": "scheduling.placement",
    "sweep.plan": "plan.plan",
    "sweep.preflight": "scheduling.preflight",
    "sweep.prepare": "plan.preparation",
    "sweep.preview": "launcher.dry_run",
    "sweep.progress": "launcher.display",
    "sweep.provenance": "launcher.provenance",
    "sweep.pruning": "scheduling.pruning",
    "sweep.ranges": "config.ranges",
    "sweep.retention": "scheduling.retention",
    "sweep.rewrites": "plan.rewrites",
    "sweep.schedule": "scheduling.schedule",
    "sweep.schema": "config.schema",
    "sweep.search.describe": "scheduling.search.describe",
    "sweep.search.propose": "scheduling.search.propose",
    "sweep.search.schedule": "scheduling.search.schedule",
    "sweep.search.studies": "scheduling.search.studies",
    "sweep.spec": "config.spec",
    "sweep.stages": "scheduling.stages",
    "sweep.starter": "plan.starter",
    "sweep.store": "store.store",
    "sweep.sweep_file": "config.sweep_file",
    "sweep.throughput": "scheduling.throughput",
    "sweep.worker": "tasks.training",
    "sweep.writing": "tasks.rewriting",
}

#: By module of 0.4.0, whether or not it is gone: the names that are elsewhere, or are called otherwise.
NAMES = {
    "cluster.local": {"local_ray": "compat.executors.local_ray"},
    "cluster.suspects": {"Suspects": "executors.avoided_nodes.AvoidedNodes"},
    "cluster.trials": {
        "Source": "compat.executors.Source",
        "Watch": "compat.executors.Watch",
        "run_all": "compat.executors.run_all",
        "score_all": "compat.executors.score_all",
    },
    "data.formats.objects": {
        "DEPTH_LIMIT": "data.formats.json_rows.DEPTH_LIMIT",
        "is_array": "data.formats.json_rows.is_array",
        "json_row": "data.formats.json_rows.json_row",
        "rows": "data.formats.json_rows.rows",
    },
    "model.backbone": {"load_backbone": "compat.unused.load_backbone"},
    "model.packed.past": {"Past": "model.packed.kv_cache.KVCache"},
    "model.predict": {
        "Answer": "data.quads.Answer",
        "Method": "model.predict.DecodingOptions",
        "by_frequency": "targets.orders.by_frequency",
    },
    "model.shelf": {"Shelf": "model.cache.ModelCache"},
    "monitor.status": {"sweep_folders": "store.sweeps.sweep_folders"},
    "report.build": {"load_results": "report.sources.load_results"},
    "rewrite.api.endpoint": {"TEMPERATURE": "rewrite.api.parameters.TEMPERATURE"},
    "settings": {
        "checked_setting": "config.setting_check.checked_setting",
        "label": "config.naming.label",
        "varying": "config.naming.varying",
    },
    "sweep.attempt": {
        "OutOfTime": "tasks.task.OutOfTime",
        "is_late": "compat.jobs.is_late",
        "sees": "compat.store.sees",
    },
    "sweep.board": {
        "Board": "launcher.status_file.StatusFile",
        "FORMAT": "store.sweeps.STATUS_FORMAT",
        "HEARTBEAT_SECONDS": "store.sweeps.HEARTBEAT_SECONDS",
        "STATUS_FILE": "store.sweeps.STATUS_FILE",
        "Underway": "launcher.status_file.RunningTask",
    },
    "sweep.brake": {"Brake": "scheduling.stopping.StopRequest"},
    "sweep.checkpoints": {"read_checkpoint": "compat.checkpoints.read_checkpoint"},
    "sweep.crew": {"Crew": "compat.crew.Crew"},
    "sweep.gauge": {"Gauge": "compat.dispatch.Gauge"},
    "sweep.hardware": {"Share": "hardware.Allocation", "share_for": "scheduling.placement.allocation_for"},
    "sweep.job": {
        "Evaluation": "compat.jobs.Evaluation",
        "Job": "compat.jobs.Job",
        "Scoring": "compat.jobs.Scoring",
        "Workplace": "tasks.task.TaskContext",
        "Writing": "tasks.rewriting.RewritingTask",
    },
    "sweep.launch": {"run_sweep": "compat.launch.run_sweep"},
    "sweep.logbook": {"Logbook": "launcher.wandb_logger.WandbLogger"},
    "sweep.origins": {"ORIGINS_FILE": "store.sweeps.ORIGINS_FILE", "record_origins": "compat.launch.record_origins"},
    "sweep.preflight": {"disk_needed": "compat.launch.disk_needed", "preflight": "compat.launch.preflight"},
    "sweep.prepare": {"Stored": "plan.sentences.Stored"},
    "sweep.progress": {"Pace": "compat.unused.Pace"},
    "sweep.ranges": {"read_range": "compat.sweep_files.read_range"},
    "sweep.rewrites": {"NoRewrites": "errors.NoRewrites"},
    "sweep.schedule": {"Segment": "plan.plan.Segment"},
    "sweep.search.schedule": {"CLAIM": "store.store.CLAIM", "UNTUNED": "store.store.UNTUNED"},
    "sweep.spec": {"SpecReader": "compat.sweep_files.SpecReader"},
    "sweep.worker": {
        "run_job": "compat.jobs.run_job",
        "run_scoring": "compat.jobs.run_scoring",
        "training_orders": "compat.jobs.training_orders",
    },
    "sweep.writing": {"rewriting_for": "compat.jobs.rewriting_for", "run_writing": "compat.jobs.run_writing"},
    "targets.orders": {
        "SCORED_STRATEGIES": "compat.targets.SCORED_STRATEGIES",
        "STRATEGIES": "compat.targets.STRATEGIES",
    },
}

#: Classes that have kept their name and changed their interface. Every module that is gone gives the adapter for such
#: a name, so that one `import *` does not undo another.
REPLACED = {
    "Checkpoints": "compat.checkpoints.Checkpoints",
    "Dispatcher": "compat.dispatch.Dispatcher",
    "Preparation": "compat.preparation.Preparation",
    "Store": "compat.store.Store",
}

#: By today's module and class: attributes of 0.4.0, each with today's name.
ATTRIBUTES = {
    "launcher.status_file": {"StatusFile": {"underway": "running"}},
    "scheduling.placement": {"Placement": {"share": "allocation", "shares": "allocations"}},
}

#: By today's module and class: methods of 0.4.0 that only compat has.
METHODS = {
    "config.nodes": {"Node": {name: f"compat.node_methods.{name}" for name in ("items", "number", "word")}},
    "predict.manifest": {"Manifest": {"codec": "compat.unused.codec"}},
}

#: By today's module and function: parameters of 0.4.0, each with today's name.
KEYWORDS = {
    "executors.avoided_nodes": {
        "AvoidedNodes.ended": {"job": "key"},
        "AvoidedNodes.is_stranded": {"job": "key"},
        "AvoidedNodes.to_avoid": {"job": "key"},
    },
    "executors.cluster": {"check_nodes": {"place": "context"}},
    "model.predict": {"predict": {"method": "options"}},
    "scheduling.placement": {
        "Admission.ended": {"job": "key"},
        "Admission.handed_out": {"job": "key", "share": "allocation"},
        "Admission.open": {"shares": "allocations"},
        "Admission.started": {"job": "key"},
    },
    "scheduling.throughput": {
        "Throughput.add": {"share": "allocation"},
        "Throughput.factor": {"share": "allocation"},
        "Throughput.is_measured": {"share": "allocation"},
    },
    "tasks.attempt": {"attempt": {"place": "context"}},
}

#: By today's module and base class: methods that a subclass wrote in 0.4.0, each with today's name.
OVERRIDES = {"targets.templates": {"Template": {"_write": "write_quad", "_readings": "readings"}}}
