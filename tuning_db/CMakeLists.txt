hone_library(tuning_db SOURCES backup_file.cc check.cc connection.cc database.cc ledger.cc
                               merge_classes.cc rekey_problems.cc schema.cc upkeep.cc
             LINKS hone_choice hone_fleet_proto hone_file_lock SQLite::SQLite3)
