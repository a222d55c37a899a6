// Bad input gets a short error that names its cause, and the daemon goes on.
#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::AllOf;
using ::testing::IsEmpty;

class BadInput : public EndToEnd {
 protected:
  void ExpectRefusals(std::initializer_list<std::pair<const char*, const char*>> cases) {
    for (const auto& [line, cause] : cases) {
      const Finished finished = Hone(line);
      EXPECT_THAT(finished, Exits(2, cause)) << line;
      EXPECT_LE(Lines(finished.err).size(), 3) << line;
      EXPECT_THAT(finished.out, IsEmpty()) << line;
    }
  }
};

TEST_F(BadInput, ProblemsAreRefusedWithNoDaemon) {
  Write("bad.csv", "m,n,k\n1,2,3\n4,five,6\n");
  ExpectRefusals({
      {"tune", "give either a shape"},
      {"tune 4096x4096", "write MxNxK"},
      {"tune 1x2xthree", "k: \"three\" is not a size"},
      {"tune -1x2x3", "m: \"-1\" is not a size"},
      {"lookup 1x99999999999999999999x3", "n: \"99999999999999999999\" is not a size"},
      {"bench 2147483647x2147483647x2147483647 --batch 2147483647", "use a smaller problem"},
      {"tune 8x8x8 --batch -2", "batch: \"-2\" is not a size"},
      {"tune 8x8x8 --batch 0", "batch: 0 is too small"},
      {"tune 8x8x8 --dtype int3", "unknown type \"int3\""},
      {"trials 8x8x8 --out-dtype a\nb\nc\nd", "unknown type"},
      {"run 8x8x8 --layout nt", "unknown layout \"nt\""},
      {"tune 8x8x8 --lda 7", "lda: 7 is less than the 8 elements"},
      {"tune 8x8x8 --align 3", "align: 3"},
      {"tune 8x8x8 --numerics sloppy", "numerics: unknown mode"},
      {"tune 8x8x8 --numerics batch-invariant --epilogue D=acc;s[m]=sum(D)", "follows the tile"},
      {"tune 8x8x8 --constant a", "constant: unknown mode"},
      {"tune --workload bad.csv", "bad.csv: line 3: n: \"five\" is not a size"},
      {"tune --workload absent.csv", "cannot read absent.csv"},
      {"tune 8x8x8 --workload bad.csv", "give either a shape"},
  });
}

TEST_F(BadInput, OptionsAreRefusedWithNoDaemon) {
  ExpectRefusals({
      {"", "no verb; use one of devices, tune"},
      {"tuen 8x8x8", "unknown verb \"tuen\""},
      {"tune 8x8x8 --bugdet 5s", "--bugdet"},
      {"tune 8x8x8 a\nb\nc\nd", "hone tune --help"},
      {"tune 8x8x8 --budget soon", "budget: \"soon\" is not a duration"},
      {"tune 8x8x8 --budget 5", "write 500ms, 30s"},
      {"tune 8x8x8 --budget -5s", "above zero"},
      {"tune 8x8x8 --trials 0", "trials: \"0\""},
      {"tune 8x8x8 --space cpu:=", "is not KNOB=VALUE"},
      {"cancel first", "not a job's id"},
      {"--db x.db devices", "--local"},
      {"--server nowhere devices", "write HOST:PORT or unix:PATH"},
      {"knobs 8x8x8 --arch sm_9000", "unknown architecture"},
      {"explain 8x8x8 --config sm9", "unknown family \"sm9\""},
      {"explain 64x64x64 --config sm90:stags=4", "sm90 has no knob \"stags\""},
      {"explain 8x8x8 --config cpu --arch sm_90a", "cpu does not run on sm_90a"},
      {"compile 8x8x8 --emit sass -o x", "use source, ptx or cubin"},
      {"compile 8x8x8 --emit source -o absent/x", "cannot create absent/x"},
      {"run 8x8x8 --config cpu --device 99", "there is no \"99\""},
      {"run 1000000x1000000x1000000 --config cpu --device cpu", "use a smaller problem"},
  });
}

TEST_F(BadInput, TheDaemonRefusesAndGoesOn) {
  StartDaemon();
  ExpectRefusals({
      {"tune 8x8x8 --families cpu,magic", "unknown family \"magic\""},
      {"tune 8x8x8 --families sm90", "sm90 does not run on"},
      {"tune 8x8x8 --space cpu:colour=1..4", "cpu has no knob \"colour\""},
      {"bench 8x8x8 --config cpu:colour=red", "cpu has no knob \"colour\""},
      {"lookup 8x8x8 --device 99", "99"},
      {"tune 1000000x1000000x1000000", "bytes"},
  });
  EXPECT_THAT(All<v1::Job>("jobs"), IsEmpty());
  EXPECT_EQ(Metric("hone_worker_restarts_total"), 0);
  EXPECT_THAT(Hone("tune 8x8x8 --trials 2"), Exits(0));

  Write("in/A.bin", "short");
  ExpectRefusals({{"run 8x8x8 --inputs in", "in/A.bin has 5 bytes, but 1 x 8 x 8 elements of bf16"},
                  {"run 8x8x8 --inputs absent", "cannot read absent/A.bin"}});
}

TEST_F(BadInput, AnUnreachableDaemonGetsAdvice) {
  EXPECT_THAT(Hone("lookup 8x8x8"), AllOf(Exits(1, "no daemon answers at " + address_),
                                          Exits(1, "Start `honed`"), Exits(1, "--local")));
}

TEST_F(BadInput, AnAddressInUseIsNamedAndKeptByItsOwner) {
  StartDaemon("--listen 127.0.0.1:0 --listen " + address_);
  const std::string port = "127.0.0.1:" + Announced("listening on 127.0.0.1:");
  const std::string metrics = Announced("metrics on ");
  const auto second = [this](const std::string& flags) {
    return Process(DaemonCommand("--db other/hone.db " + flags)).Wait();
  };
  EXPECT_THAT(second("--listen " + port), AllOf(Exits(1, port), Exits(1, "--listen")));
  EXPECT_THAT(second("--listen " + address_), AllOf(Exits(1, "test.sock"), Exits(1, "--listen")));
  EXPECT_THAT(second("--listen 127.0.0.1:0 --metrics " + metrics),
              AllOf(Exits(1, metrics), Exits(1, "--metrics")));
  EXPECT_THAT(Hone("devices"), Exits(0));
  EXPECT_THAT(Hone("--server " + port + " devices"), Exits(0));
}

TEST_F(BadInput, TheDaemonsOwnFlagsAreChecked) {
  for (const char* flags : {"--listen nowhere", "--trial-timeout soon", "--colour"}) {
    const Finished finished = Process(DaemonCommand(flags)).Wait();
    EXPECT_THAT(finished, Exits(2, "honed: ")) << flags;
    EXPECT_LE(Lines(finished.err).size(), 3) << flags;
  }
}

}  // namespace
}  // namespace hone::test
