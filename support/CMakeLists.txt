hone_library(support SOURCES address.cc files.cc sha256.cc text.cc
             LINKS absl::status absl::statusor absl::strings absl::str_format absl::time
                   absl::flat_hash_map absl::flat_hash_set absl::cleanup OpenSSL::Crypto Threads::Threads)

hone_library(worker_process SOURCES worker_process.cc LINKS hone_proto hone_support)
