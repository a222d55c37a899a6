// TLS, client certificates, tokens and roles.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/raw_call.h"

namespace hone::test {
namespace {

using absl::StatusCode;
using absl::StrCat;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kTls = "--listen 127.0.0.1:0 --tls-cert server.crt --tls-key server.key ";
constexpr const char* kQuickTune = "tune 8x8x8 --dtype f32 --families narrow";

std::string TokenOf(absl::string_view name) { return StrCat("secret-of-", name, "-0123456789"); }

const auto& Methods() { return *v1::TuneRequest::descriptor()->file()->FindServiceByName("Tuner"); }

class Access : public EndToEnd {
 protected:
  void SetUp() override {
    Certify("ca", "");
    Certify("server", "ca");
    WriteTokens({"reader read", "ann tune", "bob tune", "root admin"});
  }

  // As Windows would save them.
  void WriteTokens(const std::vector<std::string>& names_and_roles) const {
    std::string lines = "\xef\xbb\xbf# name role token\r\n";
    for (const std::string& line : names_and_roles) {
      const std::string name = line.substr(0, line.find(' '));
      absl::StrAppend(&lines, line, "\t", TokenOf(name), "  # a note\r\n\r\n");
      Write(name + ".token", TokenOf(name) + "\r\n");
    }
    Write("tokens", lines);
  }

  void Serve(const std::string& flags) {
    StartPlantedDaemon(kTls + flags);
    environment_["HONE_SERVER"] = Announced("listening on ");
    environment_["HONE_TLS_CA"] = "ca.crt";
  }

  Credentials With(const std::string& token, const std::string& certificate = "") const {
    if (certificate.empty()) return {.authorities = Read("ca.crt"), .token = token};
    return {Read("ca.crt"), Read(certificate + ".crt"), Read(certificate + ".key"), token};
  }

  // How an empty request to each RPC ends.
  std::map<std::string, StatusCode> TryAll(const Credentials& credentials) const {
    std::map<std::string, StatusCode> codes;
    for (int i = 0; i < Methods().method_count(); ++i) {
      const std::string& name = Methods().method(i)->name();
      codes[name] =
          RawCall(environment_.at("HONE_SERVER"), "/hone.v1.Tuner/" + name, "", credentials)
              .status()
              .code();
    }
    return codes;
  }

  void ExpectRole(const Credentials& credentials, v1::Role role) const {
    const std::map<std::string, v1::Role> least = {
        {"Lookup", v1::ROLE_READ},      {"FetchBinary", v1::ROLE_READ},
        {"FetchPlan", v1::ROLE_READ},   {"ListDevices", v1::ROLE_READ},
        {"ListChoices", v1::ROLE_READ}, {"ListTrials", v1::ROLE_READ},
        {"ListJobs", v1::ROLE_READ},    {"Tune", v1::ROLE_TUNE},
        {"Bench", v1::ROLE_TUNE},       {"CancelJob", v1::ROLE_TUNE},
        {"Backup", v1::ROLE_ADMIN},     {"Restore", v1::ROLE_ADMIN},
        {"CheckStore", v1::ROLE_ADMIN}, {"Pin", v1::ROLE_TUNE},
        {"Revoke", v1::ROLE_TUNE},      {"Import", v1::ROLE_ADMIN},
        {"Build", v1::ROLE_TUNE},       {"SendKernel", v1::ROLE_ADMIN}};
    for (const auto& [name, code] : TryAll(credentials)) {
      ASSERT_TRUE(least.contains(name)) << "Which role may call " << name << "?";
      if (role < least.at(name)) {
        EXPECT_EQ(code, StatusCode::kPermissionDenied) << name;
      } else {
        EXPECT_THAT(code, testing::AnyOf(StatusCode::kOk, StatusCode::kInvalidArgument,
                                         StatusCode::kNotFound))
            << name;
      }
    }
  }

  void ExpectAllEnd(const Credentials& credentials, StatusCode code) const {
    EXPECT_THAT(TryAll(credentials), testing::Each(testing::Pair(testing::_, code)));
  }

  void Reload(const std::string& answer) {
    const size_t known = daemon_->Err().size();
    daemon_->Signal(SIGHUP);
    EXPECT_TRUE(
        Eventually([&] { return absl::StrContains(daemon_->Err().substr(known), answer); }));
  }

  Finished Refusal(const std::string& flags) const { return Process(DaemonCommand(flags)).Wait(); }
};

TEST_F(Access, EveryRpcUnderEveryRoleAndEveryWayOfBeingRefused) {
  Certify("client", "ca");
  Certify("other", "");
  Certify("stranger", "other");
  environment_["GRPC_TRACE"] = "all";
  environment_["GRPC_VERBOSITY"] = "debug";
  Serve("--tokens tokens --tls-client-ca ca.crt --log-level debug");
  ExpectRole(With(TokenOf("reader"), "client"), v1::ROLE_READ);
  ExpectRole(With(TokenOf("ann"), "client"), v1::ROLE_TUNE);
  ExpectRole(With(TokenOf("root"), "client"), v1::ROLE_ADMIN);
  for (const std::string& token : {std::string(), TokenOf("nobody"), TokenOf("root") + "x"}) {
    ExpectAllEnd(With(token, "client"), StatusCode::kUnauthenticated);
  }
  ExpectAllEnd(With(TokenOf("root"), "stranger"), StatusCode::kUnavailable);
  ExpectAllEnd(With(TokenOf("root")), StatusCode::kUnavailable);
  ExpectAllEnd({.token = TokenOf("root")}, StatusCode::kUnavailable);
  EXPECT_THAT(daemon_->Err(), AllOf(HasSubstr("refused"), Not(HasSubstr("secret-of"))));
  EXPECT_THAT(MetricsPage(), AllOf(HasSubstr("UNAUTHENTICATED"), Not(HasSubstr("secret-of"))));
}

TEST_F(Access, ACertificateAloneNamesItsHolder) {
  Certify("client", "ca");
  Serve("--tls-client-ca ca.crt");
  ExpectRole(With("", "client"), v1::ROLE_TUNE);
  EXPECT_EQ(
      One<v1::Choice>(StrCat("--tls-cert client.crt --tls-key client.key ", kQuickTune)).caller(),
      "cert:client");
  EXPECT_THAT(Hone("devices"), Exits(1, "--tls-cert"));
  Serve("--tls-client-ca ca.crt --certificate-role read");
  ExpectRole(With("", "client"), v1::ROLE_READ);
}

TEST_F(Access, CertificatesWithNoCommonNameAreNotOneCaller) {
  Serve("--tls-client-ca ca.crt");
  const auto tune_as = [this](const std::string& name, const std::string& more) {
    MakeCertificate(name, "-subj /O=lab -CA ca.crt -CAkey ca.key" + more);
    return Hone(
        StrCat("--tls-cert ", name, ".crt --tls-key ", name, ".key ", kQuickTune, " --force"));
  };
  EXPECT_THAT(tune_as("one", ""), Exits(0));
  EXPECT_THAT(tune_as("two", ""), Exits(1, "admin"));
  EXPECT_THAT(tune_as("three", " -addext subjectAltName=DNS:node3"), Exits(1, "cert:node3"));
}

TEST_F(Access, WithoutAuthenticationAPortGivesNoAdmin) {
  StartDaemon("--listen 127.0.0.1:0");
  environment_["HONE_SERVER"] = Announced("listening on ");
  ExpectRole({}, v1::ROLE_TUNE);
}

TEST_F(Access, OnlyAnAdminReplacesAnothersChoice) {
  Serve("--tokens tokens");
  const std::string forced = StrCat(kQuickTune, " --force");
  EXPECT_EQ(One<v1::Choice>(StrCat("--token-file ann.token ", kQuickTune)).caller(), "ann");
  EXPECT_THAT(Hone("--token-file ann.token " + forced), Exits(0));
  environment_["HONE_TOKEN"] = TokenOf("bob");
  EXPECT_THAT(Hone(forced), Exits(1, "the choice that ann made needs the admin role"));
  EXPECT_THAT(Hone("tune 8x8x8 --dtype f32 --families cpu"), Exits(1, "admin"));
  EXPECT_EQ(One<v1::Choice>("tune 8x8x8 --dtype f32").caller(), "ann");
  environment_["HONE_TOKEN_FILE"] = "root.token";
  EXPECT_EQ(One<v1::Choice>(forced).caller(), "root");
  EXPECT_THAT(Hone("--token-file reader.token lookup 9x9x9 --tune-on-miss"),
              Exits(1, "needs the tune role"));
}

TEST_F(Access, SighupReloadsTokensAndCertificatesOrKeepsThemAll) {
  Serve("--tokens tokens");
  const Credentials old = With(TokenOf("ann"));
  WriteTokens({"ann read", "cy admin"});
  Certify("ca", "");
  Certify("server", "ca");
  ExpectRole(old, v1::ROLE_TUNE);
  Reload("reloaded");
  ExpectAllEnd(old, StatusCode::kUnavailable);
  ExpectRole(With(TokenOf("ann")), v1::ROLE_READ);
  ExpectAllEnd(With(TokenOf("root")), StatusCode::kUnauthenticated);

  WriteTokens({"ann read"});
  Shell(
      "openssl x509 -in server.crt -key server.key -days -1 -out old && mv old "
      "server.crt");
  Reload("has expired");
  Write("server.key", Read("ca.key"));
  Reload("is not the key of server.crt");
  ExpectRole(With(TokenOf("cy")), v1::ROLE_ADMIN);
  EXPECT_EQ(Metric("hone_credentials_loaded"), 0);
}

// Nothing listens: each start fails, the last ones on their database.
TEST_F(Access, BeyondThisHostTakesTlsAndAuthentication) {
  const std::string tls = " --tls-cert server.crt --tls-key server.key";
  for (const char* address : {"0.0.0.0:0", "[::]:0", "127.0.0.1.example:0"}) {
    for (const std::string& flags : {std::string(), tls, std::string(" --tokens tokens")}) {
      EXPECT_THAT(Refusal(StrCat("--listen ", address, flags)), Exits(2, "--insecure"));
    }
  }
  for (const std::string& flags :
       {tls + " --tokens tokens", tls + " --tls-client-ca ca.crt", std::string(" --insecure")}) {
    EXPECT_THAT(Refusal("--listen 0.0.0.0:0 --db tokens" + flags), Exits(1, "not a hone database"));
  }
}

TEST_F(Access, MistakesAreNamedAndQuoteNoSecret) {
  for (const auto& [lines, cause] : std::map<std::string, std::string>{
           {"\n" + TokenOf("a") + " ann tune", "line 2: the second word"},
           {TokenOf("a"), "line 1: write NAME ROLE TOKEN"},
           {"ann tune secret-of", "takes 16 to"},
           {"uid:0 tune " + TokenOf("a"), "a name takes"},
           {StrCat("a read ", TokenOf("a"), "\nb admin ", TokenOf("a")), "the same token"}}) {
    Write("bad", lines);
    const Finished finished = Refusal("--tokens bad");
    EXPECT_THAT(finished, Exits(2, cause));
    EXPECT_THAT(finished.err, Not(HasSubstr("secret-of")));
  }
  EXPECT_THAT(Refusal("--tls-cert tokens --tls-key server.key"), Exits(2, "holds no certificate"));
  EXPECT_THAT(Refusal("--tls-cert server.crt"), Exits(2, "--tls-key"));
  EXPECT_THAT(Hone("devices --token-file tokens"), Exits(2, "one token"));
  EXPECT_THAT(Hone("devices --token-file " + TokenOf("a")).err, Not(HasSubstr("secret-of")));
  Serve("--tokens tokens");
  EXPECT_THAT(Hone("devices"), Exits(1, "--token-file"));
  environment_["HONE_TLS_CA"] = "";
  EXPECT_THAT(Hone("devices"), Exits(1, "give --tls-ca"));
}

TEST_F(Access, TheSocketIsItsOwnersAloneUnlessItHasAGroup) {
  const auto mode = [this] {
    return static_cast<int>(std::filesystem::status(folder_ / "test.sock").permissions());
  };
  const mode_t mask = umask(0);
  StartDaemon();
  umask(mask);
  EXPECT_EQ(mode(), 0600);
  environment_["HONE_SERVER"] = address_;
  ExpectRole({}, v1::ROLE_ADMIN);
  StartDaemon(StrCat("--socket-group ", getegid()));
  EXPECT_EQ(mode(), 0660);
}

TEST_F(Access, TheSocketKnowsItsUsers) {
  if (geteuid() != 0) GTEST_SKIP() << "Only root can act as other users.";
  std::filesystem::permissions(folder_, std::filesystem::perms(0755));
  std::filesystem::copy_file(Program("hone"), folder_ / "client");
  const auto as = [this](const char* user, const char* group, const std::string& line) {
    Command command = CommandOf("hone", line);
    command.words[0] = "./client";
    command.words.insert(command.words.begin(),
                         {"setpriv", "--reuid", user, "--regid", group, "--clear-groups"});
    return Process(command).Wait();
  };
  StartPlantedDaemon("--socket-group 4321");
  EXPECT_THAT(as("1001", "4321", kQuickTune), Exits(0));
  EXPECT_EQ(One<v1::Job>("jobs").caller().name(), "uid:1001");
  EXPECT_THAT(as("1002", "4321", StrCat(kQuickTune, " --force")), Exits(1, "uid:1002 has tune"));
  EXPECT_THAT(as("1002", "4321", "check"), Exits(1, "admin"));
  EXPECT_THAT(as("1002", "1002", "devices"), Exits(1, "--socket-group"));
}

}  // namespace
}  // namespace hone::test
