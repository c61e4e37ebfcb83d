-- Format 1. A path or message that is not valid UTF-8 is stored as a blob of its bytes. NULL stands for NaN.

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    command TEXT NOT NULL,
    settings TEXT NOT NULL,  -- JSON
    model_name TEXT NOT NULL,
    model_sha256 TEXT NOT NULL,
    version TEXT NOT NULL,
    started TEXT NOT NULL DEFAULT (datetime('now'))
);

-- One stream, series or folded file under one set of settings.
CREATE TABLE inputs (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,  -- bursts or pulsars: the table that holds its candidates
    signature TEXT NOT NULL UNIQUE,  -- of the settings, the model, and the files' names, sizes and times
    run INTEGER NOT NULL REFERENCES runs,
    place INTEGER,  -- among the inputs of the latest run of its kind; NULL if that run did not want it
    path TEXT NOT NULL,  -- of its first file, absolute
    files TEXT NOT NULL,  -- JSON: all of them, absolute
    added REAL NOT NULL DEFAULT ((julianday('now') - 2440587.5) * 86400),  -- Unix time
    duration_s REAL,
    warnings TEXT NOT NULL,  -- JSON
    error TEXT
);
CREATE INDEX inputs_by_place ON inputs (kind, place);
CREATE INDEX inputs_by_path ON inputs (path);
CREATE TABLE input_details (
    id INTEGER PRIMARY KEY REFERENCES inputs ON DELETE CASCADE, packed BLOB NOT NULL, masks BLOB NOT NULL
);

-- The files of a live search's inputs, which are stretches of time.
CREATE TABLE live_files (
    input INTEGER NOT NULL REFERENCES inputs ON DELETE CASCADE,
    path TEXT NOT NULL,
    signature TEXT  -- as it was when searched to its end, else NULL; 'pipe' for a stream on standard input
);
CREATE INDEX live_files_by_input ON live_files (input);
CREATE INDEX live_files_by_path ON live_files (path);

CREATE TABLE bursts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    input INTEGER NOT NULL REFERENCES inputs ON DELETE CASCADE,
    path TEXT NOT NULL,  -- absolute
    real_path TEXT NOT NULL,  -- without links or `..`: labels know a file by it
    file TEXT NOT NULL,  -- as it was named
    toa_s REAL, mjd REAL, dm REAL, dm_err REAL, snr REAL, width_ms REAL, freq_lo_mhz REAL, freq_hi_mhz REAL,
    score REAL, toa_err_ms REAL, mask_dm REAL,
    rejection TEXT NOT NULL,  -- empty for a burst
    source INTEGER,
    beams TEXT NOT NULL,
    known TEXT NOT NULL,
    label TEXT
);
CREATE INDEX bursts_by_input ON bursts (input);
CREATE INDEX bursts_by_path ON bursts (path);
CREATE INDEX bursts_by_real_path ON bursts (real_path);
CREATE TABLE burst_details (id INTEGER PRIMARY KEY REFERENCES bursts ON DELETE CASCADE, packed BLOB NOT NULL);
CREATE TABLE burst_views (id INTEGER PRIMARY KEY REFERENCES bursts ON DELETE CASCADE, packed BLOB NOT NULL);

CREATE TABLE pulsars (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    input INTEGER NOT NULL REFERENCES inputs ON DELETE CASCADE,
    path TEXT NOT NULL,  -- all three empty for a fold that was given as arrays
    real_path TEXT NOT NULL,
    file TEXT NOT NULL,
    period_s REAL, dm REAL, snr REAL, score REAL,
    p_profile REAL, p_dm_curve REAL, p_time_phase REAL, p_freq_phase REAL, p_fusion REAL,
    ra_deg REAL, dec_deg REAL, beam_deg REAL,
    known TEXT NOT NULL,
    label TEXT,
    -- Only for our own folds.
    period_err_s REAL, pdot REAL, accel_m_s2 REAL, dm_err REAL, width_ms REAL, epoch_mjd REAL,
    period_bary_s REAL, epoch_bary_mjd REAL, sigma REAL, noise_peaks REAL, listed TEXT, pfd TEXT
);
CREATE INDEX pulsars_by_input ON pulsars (input);
CREATE INDEX pulsars_by_real_path ON pulsars (real_path);
CREATE TABLE pulsar_views (id INTEGER PRIMARY KEY REFERENCES pulsars ON DELETE CASCADE, packed BLOB NOT NULL);

-- Only ever added to. Each row has its candidate's numbers as they were when it was labelled.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    candidate INTEGER NOT NULL,  -- its id in the table that `kind` names
    label TEXT,  -- NULL takes an earlier one back
    real_path TEXT NOT NULL,
    toa_s REAL, period_s REAL, dm REAL, dm_err REAL, snr REAL, width_ms REAL, rejection TEXT,
    made TEXT NOT NULL DEFAULT (datetime('now'))
);

CREATE VIEW current_bursts AS
    SELECT bursts.*, place FROM bursts JOIN inputs ON inputs.id = input WHERE place IS NOT NULL;
CREATE VIEW current_pulsars AS
    SELECT pulsars.*, place FROM pulsars JOIN inputs ON inputs.id = input WHERE place IS NOT NULL;
