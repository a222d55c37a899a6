#include "tuning_db/database.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hone/worker/worker.pb.h"
#include "kernels/runtime/choice/choice_index.h"
#include "support/sha256.h"
#include "support/status.h"
#include "support/text.h"
#include "tuning_db/backup_file.h"
#include "tuning_db/schema.h"

namespace hone {
namespace {

using sql::Blob;
using sql::Connection;
using sql::Row;

bool Parse(absl::string_view bytes, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

absl::StatusOr<int64_t> ProblemId(Connection& connection, const ProblemKey& problem) {
  HONE_RETURN_IF_ERROR(connection.Run(
      "INSERT OR IGNORE INTO problems (device_class, text, message) VALUES (?, ?, ?)",
      {problem.device_class, problem.text, Blob{problem.message}}));
  return connection.Integer("SELECT id FROM problems WHERE device_class = ? AND message = ?",
                            {problem.device_class, Blob{problem.message}});
}

absl::Status AddBinary(Connection& connection, absl::string_view bytes, bool chosen) {
  return connection.Run(
      "INSERT INTO binaries (hash, chosen, bytes) VALUES (?1, ?2, ?3) "
      "ON CONFLICT DO UPDATE SET chosen = max(chosen, ?2), bytes = ?3",
      {Sha256Hex(bytes), static_cast<int64_t>(chosen), Blob{bytes}});
}

absl::Status AddPlan(Connection& connection, absl::string_view bytes) {
  return connection.Run("INSERT OR REPLACE INTO plans (hash, bytes) VALUES (?, ?)",
                        {Sha256Hex(bytes), Blob{bytes}});
}

absl::StatusOr<int64_t> AddChoice(Connection& connection, int64_t problem_id,
                                  absl::string_view message, bool adopted) {
  return connection.Integer(
      "INSERT INTO choices (problem_id, message, adopted) VALUES (?, ?, ?) RETURNING id",
      {problem_id, Blob{message}, static_cast<int64_t>(adopted)});
}

// Stops visiting at the first error.
absl::Status ForEachRow(Connection& connection, absl::string_view statement,
                        sql::Parameters parameters,
                        absl::FunctionRef<absl::Status(const Row&)> visit) {
  absl::Status status;
  HONE_RETURN_IF_ERROR(connection.Run(statement, parameters, [&](const Row& row) {
    if (status.ok()) status = visit(row);
  }));
  return status;
}

absl::StatusOr<Database::History> HistoryOf(Connection& connection, const ProblemKey& problem) {
  return connection.Rows(
      "SELECT c.message FROM choices c JOIN problems p ON p.id = c.problem_id "
      "WHERE p.device_class = ? AND p.message = ? ORDER BY c.id DESC",
      {problem.device_class, Blob{problem.message}}, sql::FirstColumn);
}

// Ids differ between the two files, so the problem is matched by its key.
absl::Status RestoreProblem(Connection& backup, const Row& problem, Connection& connection,
                            Database::MergeHistories merge) {
  const ProblemKey key = {problem.Copy(1), problem.Copy(2), problem.Copy(3)};
  HONE_ASSIGN_OR_RETURN(const int64_t id, ProblemId(connection, key));
  const auto add_trial = [&](const Row& trial) {  // Its job is unknown here.
    return connection.Run(
        "INSERT INTO trials (problem_id, job_id, config, outcome, time_us, message) "
        "SELECT ?1, 0, ?2, ?3, ?4, ?5 "
        "WHERE NOT EXISTS (SELECT 1 FROM trials WHERE problem_id = ?1 AND message = ?5)",
        {id, trial.Bytes(0), trial.Bytes(1), trial.Real(2), Blob{trial.Bytes(3)}});
  };
  HONE_RETURN_IF_ERROR(ForEachRow(
      backup,
      "SELECT config, outcome, time_us, message FROM trials WHERE problem_id = ? ORDER BY id",
      {problem.Integer(0)}, add_trial));
  HONE_ASSIGN_OR_RETURN(const Database::History here, HistoryOf(connection, key));
  HONE_ASSIGN_OR_RETURN(const Database::History there, HistoryOf(backup, key));
  for (const std::string& message : merge(here, there))
    HONE_RETURN_IF_ERROR(AddChoice(connection, id, message, /*adopted=*/false).status());
  return absl::OkStatus();
}

absl::Status RemoveJob(Connection& connection, int64_t id) {
  return connection.Run("DELETE FROM jobs WHERE id = ?", {id});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& path) {
  HONE_ASSIGN_OR_RETURN(Descriptor lock, sql::LockDatabase(path));
  std::unique_ptr<Database> database(new Database(path, std::move(lock)));
  HONE_ASSIGN_OR_RETURN(sql::Opened opened, sql::OpenAndMigrate(path, database->lock_));
  database->writer_ = std::move(opened.writer);
  database->writable_ = opened.why_no_writer;
  database->read_mode_ = opened.read_mode;
  HONE_ASSIGN_OR_RETURN(database->reader_, Connection::Open(path, opened.read_mode));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenToRead(const std::filesystem::path& path) {
  const absl::Status none = absl::NotFoundError("there is no store at " + path.string());
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return none;
  std::unique_ptr<Database> database(new Database(path, Descriptor()));
  database->writable_ = absl::FailedPreconditionError("the store is open for reading");
  database->read_mode_ = sql::Mode::kRead;
  HONE_ASSIGN_OR_RETURN(database->reader_, Connection::Open(path, sql::Mode::kRead));
  HONE_ASSIGN_OR_RETURN(const int64_t version, sql::VersionOf(*database->reader_, path.string()));
  if (!sql::IsCurrent(version)) return none;
  return database;
}

absl::Status Database::writable() const {
  const std::lock_guard lock(writable_mutex_);
  return writable_;
}

absl::Status Database::AddTrial(const ProblemKey& problem, const v1::Trial& trial,
                                const v1::Job& job) {
  return WriteRepeatable([&](Connection& connection) {
    HONE_ASSIGN_OR_RETURN(const int64_t problem_id, ProblemId(connection, problem));
    HONE_RETURN_IF_ERROR(connection.Run(
        "INSERT INTO trials (problem_id, job_id, config, outcome, time_us, message) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        {problem_id, job.id(), trial.config().text(), v1::Outcome_Name(trial.outcome()),
         trial.time_us(), Blob{trial.SerializeAsString()}}));
    return connection.Run("UPDATE jobs SET message = ? WHERE id = ?",
                          {Blob{job.SerializeAsString()}, job.id()});
  });
}

absl::StatusOr<std::vector<StoredTrial>> Database::Trials(const ProblemKey& problem,
                                                          int64_t after_id, int64_t limit) {
  std::vector<StoredTrial> trials;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(reader_->Run(
      "SELECT t.id, t.job_id, t.message FROM trials t JOIN problems p ON p.id = t.problem_id "
      "WHERE p.device_class = ? AND p.message = ? AND t.id > ? ORDER BY t.id LIMIT ?",
      {problem.device_class, Blob{problem.message}, after_id, limit}, [&](const Row& row) {
        StoredTrial stored = {.id = row.Integer(0), .job_id = row.Integer(1)};
        if (Parse(row.Bytes(2), stored.trial)) trials.push_back(std::move(stored));
      }));
  return trials;
}

absl::StatusOr<std::vector<int64_t>> Database::AddChoices(std::span<const NewChoice> choices,
                                                          const ChoiceFiles& files) {
  std::vector<int64_t> ids;
  const absl::Status written = Write([&](Connection& connection) {
    for (const std::string& binary : files.binaries) {
      HONE_RETURN_IF_ERROR(AddBinary(connection, binary, /*chosen=*/true));
    }
    for (const std::string& plan : files.plans) HONE_RETURN_IF_ERROR(AddPlan(connection, plan));
    for (const auto& [problem, message, adopted] : choices) {
      HONE_ASSIGN_OR_RETURN(const int64_t problem_id, ProblemId(connection, problem));
      HONE_ASSIGN_OR_RETURN(ids.emplace_back(),
                            AddChoice(connection, problem_id, message, adopted));
    }
    return absl::OkStatus();
  });
  HONE_RETURN_IF_ERROR(written);
  return ids;
}

absl::StatusOr<std::vector<std::string>> Database::ChoicesOf(const ProblemKey& problem) {
  const std::lock_guard lock(reader_mutex_);
  return HistoryOf(*reader_, problem);
}

absl::StatusOr<std::set<std::string>> Database::AddTo(ChoiceIndex& index) {
  const auto is_sound = [](const Row& file) { return Sha256Hex(file.Bytes(1)) == file.Bytes(0); };
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(
      reader_->Run("SELECT hash, bytes FROM binaries WHERE chosen", {}, [&](const Row& row) {
        if (is_sound(row)) index.AddBinary(row.Bytes(0));
      }));
  HONE_RETURN_IF_ERROR(reader_->Run("SELECT hash, bytes FROM plans", {}, [&](const Row& row) {
    if (is_sound(row)) index.AddPlan(row.Bytes(0), row.Bytes(1));
  }));
  std::set<std::string> classes;
  v1::Problem problem;
  HONE_RETURN_IF_ERROR(
      reader_->Run("SELECT c.id, p.device_class, p.message, c.message "
                   "FROM choices c JOIN problems p ON p.id = c.problem_id ORDER BY c.id",
                   {}, [&](const Row& row) {
                     if (!Parse(row.Bytes(2), problem)) return;
                     index.Add(row.Integer(0), row.Bytes(1), problem, row.Bytes(3));
                     classes.insert(row.Copy(1));
                   }));
  return classes;
}

absl::Status Database::Restore(BackupFile& file, MergeHistories merge) {
  Connection& backup = file.connection();
  return Write([&](Connection& connection) {
    HONE_RETURN_IF_ERROR(ForEachRow(
        backup, "SELECT bytes FROM binaries WHERE chosen", {},
        [&](const Row& row) { return AddBinary(connection, row.Bytes(0), /*chosen=*/true); }));
    HONE_RETURN_IF_ERROR(ForEachRow(backup, "SELECT bytes FROM plans", {}, [&](const Row& row) {
      return AddPlan(connection, row.Bytes(0));
    }));
    // In the order of their latest choices, so that those are listed as they were.
    return ForEachRow(
        backup,
        "SELECT id, device_class, message, text FROM problems p "
        "ORDER BY (SELECT max(id) FROM choices WHERE problem_id = p.id)",
        {}, [&](const Row& row) { return RestoreProblem(backup, row, connection, merge); });
  });
}

absl::StatusOr<std::string> Database::File(FileKind kind, absl::string_view hash) {
  const bool is_plan = kind == FileKind::kPlan;
  const char* const statement = is_plan ? "SELECT bytes FROM plans WHERE hash = ?"
                                        : "SELECT bytes FROM binaries WHERE hash = ?";
  const std::lock_guard lock(reader_mutex_);
  HONE_ASSIGN_OR_RETURN(std::string bytes, reader_->Bytes(statement, {hash}));
  if (!bytes.empty() && Sha256Hex(bytes) == hash) return bytes;
  return absl::NotFoundError(absl::StrCat("hash: the ", is_plan ? "plan " : "binary ", Quoted(hash),
                                          " is unknown or fails its checksum; look the problem up "
                                          "again, and tune it if that misses"));
}

absl::Status Database::AddBuild(absl::string_view key, const worker::CompileReply& build) {
  return WriteRepeatable([&](Connection& connection) {
    HONE_RETURN_IF_ERROR(AddBinary(connection, build.binary(), /*chosen=*/false));
    return connection.Run(
        "INSERT OR REPLACE INTO builds (key, binary_hash, registers, spill_bytes, serialized, "
        "symbols) VALUES (?, ?, ?, ?, ?, ?)",
        {key, Sha256Hex(build.binary()), int64_t{build.registers()}, int64_t{build.spill_bytes()},
         static_cast<int64_t>(build.serialized()), absl::StrJoin(build.symbols(), " ")});
  });
}

absl::StatusOr<worker::CompileReply> Database::Build(absl::string_view key) {
  worker::CompileReply build;
  std::string hash;
  {
    const std::lock_guard lock(reader_mutex_);
    HONE_RETURN_IF_ERROR(reader_->Run(
        "SELECT binary_hash, registers, spill_bytes, serialized, symbols FROM builds WHERE key = ?",
        {key}, [&](const Row& row) {
          hash = row.Copy(0);
          build.set_registers(static_cast<int32_t>(row.Integer(1)));
          build.set_spill_bytes(static_cast<int32_t>(row.Integer(2)));
          build.set_serialized(row.Integer(3) != 0);
          for (const absl::string_view symbol :
               absl::StrSplit(row.Bytes(4), ' ', absl::SkipEmpty()))
            build.add_symbols(std::string(symbol));
        }));
  }
  HONE_ASSIGN_OR_RETURN(*build.mutable_binary(), File(FileKind::kBinary, hash));
  return build;
}

absl::StatusOr<int64_t> Database::LastJobId() {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Integer("SELECT seq FROM sqlite_sequence WHERE name = 'jobs'");
}

absl::Status Database::SaveJobs(std::span<const v1::Job> jobs, bool resumable) {
  if (jobs.empty()) return absl::OkStatus();
  return Write([&](Connection& connection) {
    for (const v1::Job& job : jobs) {
      HONE_RETURN_IF_ERROR(connection.Run("INSERT OR REPLACE INTO jobs (id, message) VALUES (?, ?)",
                                          {job.id(), Blob{job.SerializeAsString()}}));
      if (!resumable) HONE_RETURN_IF_ERROR(RemoveJob(connection, job.id()));
    }
    return absl::OkStatus();
  });
}

absl::Status Database::RemoveJobs(std::span<const int64_t> ids) {
  if (ids.empty()) return absl::OkStatus();
  return Write([&](Connection& connection) {
    for (const int64_t id : ids) HONE_RETURN_IF_ERROR(RemoveJob(connection, id));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<v1::Job>> Database::Jobs() {
  std::vector<v1::Job> jobs;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(
      reader_->Run("SELECT id, message FROM jobs ORDER BY id", {}, [&](const Row& row) {
        v1::Job job;
        if (!Parse(row.Bytes(1), job)) return;
        job.set_id(row.Integer(0));
        jobs.push_back(std::move(job));
      }));
  return jobs;
}

absl::Status Database::Write(Writer write, bool awaits_disk) {
  if (writer_ == nullptr) return writable();
  const std::lock_guard lock(writer_mutex_);
  if (!awaits_disk) HONE_RETURN_IF_ERROR(writer_->RunScript("PRAGMA synchronous = NORMAL"));
  absl::Status status = writer_->Transaction([&] { return write(*writer_); });
  if (!awaits_disk) status.Update(writer_->RunScript("PRAGMA synchronous = FULL"));
  const std::lock_guard writable_lock(writable_mutex_);
  return writable_ = status;
}

absl::Status Database::WriteRepeatable(absl::string_view statement, sql::Parameters parameters) {
  return WriteRepeatable(
      [&](Connection& connection) { return connection.Run(statement, parameters); });
}

}  // namespace hone
