hone_library(tuning_db SOURCES backup_file.cc change_keys.cc check.cc connection.cc database.cc ledger.cc
                               schema.cc upkeep.cc
             LINKS hone_choice hone_fleet_proto SQLite::SQLite3)
