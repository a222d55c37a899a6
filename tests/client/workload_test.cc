#include "client/workloads/workload.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "client/workloads/step.h"
#include "tests/client/rows.h"

namespace hone::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Workload, NeedsOnlyTheShape) {
  EXPECT_THAT(Rows("m,n,k\n1,2,3\n0,5,0\n"), ElementsAre(": 1x2x3 * 1", ": 0x5x0 * 1"));
}

TEST(Workload, ReadsEveryField) {
  EXPECT_THAT(Rows("name,count,m,n,k,batch,dtype,out_dtype,layout,lda,ldb,ldd,align,epilogue,"
                   "numerics,cache\n"
                   "up,32,1,2,3,4,\"half,f16\",f32,ccc,8,16,24,16,D = acc,fast,warm\n"),
              ElementsAre("up: 1x2x3 --dtype f16 --out-dtype f32 --layout ccc --batch 4 --lda 8 "
                          "--ldb 16 --ldd 24 --align 16 --numerics fast --cache warm * 32"));
}

TEST(Workload, ReadsFilesAsSpreadsheetsSaveThem) {
  for (const char* text : {
           "\xEF\xBB\xBFname,m,n,k,dtype\r\nq,16,6144,4096,f16\r\n",
           "name,m,n,k,dtype\rq,16,6144,4096,f16",
           "sep=;\nname;m;n;k;dtype\nq;16;6144;4096;f16\n;;;;\n",
           "name\tm\tn\tk\tdtype\nq\t16\t6144\t4096\tf16\n",
           "Our shapes, v2\n\nName, M , N, K, DType,\n \n# decode\nq, 16, 6144, 4096, FP16,\n\n",
           "\"dtype\",\"k\",\"n\",\"m\",\"name\"\n\"f16\",\"4,096\",\"6.144E+03\",\"16.0\",\"q\"\n",
           ",name,m,n,k,a_dtype,batch,scaling\n0,q,16,6144,4096,f16,,none\n",
       }) {
    EXPECT_THAT(Rows(text), ElementsAre("q: 16x6144x4096 --dtype f16 * 1")) << text;
  }
}

TEST(Workload, ReadsOtherTunersColumns) {
  EXPECT_THAT(Problems("B,M,N,K,bias,outdtype\n4,1,2,3,True,torch.float32\n1,1,2,3,FALSE,\n"),
              ElementsAre("1x2x3 --out-dtype f32 --batch 4 --epilogue 'D = acc + bias[n]' * 1",
                          "1x2x3 * 1"));
}

TEST(Workload, KeepsNamesInUtf8AndTakesPythonsInfinity) {
  EXPECT_THAT(Rows(R"({"name": "é \" NaN", "m": 1, "n": 2, "k": 3, "x": [-Infinity, NaN]})"),
              ElementsAre("é \" NaN: 1x2x3 * 1"));
}

TEST(Workload, SaysWhatItIgnores) {
  const Workload workload = *ParseWorkload("name,m,n,k,dtpye\na,1,2,3,f16\nTotal,1,2,3,\n");
  EXPECT_EQ(workload.rows.size(), 1);
  EXPECT_THAT(workload.warnings,
              ElementsAre("ignoring the column \"dtpye\"", "ignoring the totals on line 3"));
  EXPECT_EQ(ParseWorkload("m,n,k,name\n1,2,3,a\n1,2,3,Total\n")->rows.size(), 1);
}

TEST(Workload, FlagsOverrideColumns) {
  EXPECT_THAT(Rows("m,n,k,a_dtype,b_dtype\n1,2,3,f16,f16\n", {{"dtype", "f32"}, {"cache", "warm"}}),
              ElementsAre(": 1x2x3 --dtype f32 --cache warm * 1"));
}

TEST(Workload, MergesEqualProblems) {
  EXPECT_THAT(Rows("name,m,n,k,lda,count\na,1,2,3,,4000000000\nb,4,5,6,,\nc,1,2,3,3,4000000000\n"),
              ElementsAre("a+c: 1x2x3 * 8000000000", "b: 4x5x6 * 1"));
}

TEST(Workload, SplitsRangesOfM) {
  EXPECT_THAT(Rows("m,n,k,layout,count\n4..17,2,3,crr,5\n"),
              ElementsAre(": 4..8x2x3 --layout crr * 5", ": 9..16x2x3 --layout crr * 5",
                          ": 17x2x3 --layout crr * 5"));
  const std::vector<WorkloadRow> pieces = *RowsOfShape("1..8192x64x32", {{"dtype", "f16"}});
  EXPECT_EQ(pieces.size(), 15);
  EXPECT_EQ(ToString(pieces.back().problem), "4097..8192x64x32 --dtype f16");
}

TEST(Workload, KeepsWhatNoKernelTakesApart) {
  EXPECT_THAT(Rows("m,n,k,dtype,scaling,groups\n1,2,3,FP8,Block,\n1,2,3,uint8,,8\n1,2,3,,,\n"
                   "1,2,4,\"bf16,s4\",group:128,\n1,2,3,e4m3,block,\n"),
              ElementsAre(": 1x2x3 --dtype e4m3 --scaling block * 2", ": 1x2x3 * 1",
                          ": 1x2x4 --dtype bf16,s4 --scaling group:128 * 1",
                          ": 1x2x3 --groups 8 --dtype uint8 * 1 ! 3: no kernel takes uint8"));
}

TEST(Workload, ReadsJsonAsAnArrayOrAsLines) {
  for (const char* text : {
           R"([{"name": "q", "m": 16, "n": 64.0, "k": "32", "dtype": "f16", "count": 3}])",
           "\xEF\xBB\xBF"
           R"({"Name": "q", "count": 1, "problem": {"m": 16, "n": 64, "k": 32, "a_dtype": "f16"}}
              {"m": 16, "n": 64, "k": 32, "dtype": "half", "count": 2, "batch": null})",
       }) {
    EXPECT_THAT(Rows(text), ElementsAre("q: 16x64x32 --dtype f16 * 3")) << text;
  }
}

TEST(Workload, OnlyAModelTakesTokens) {
  EXPECT_THAT(Rows("m,n,k\n1,2,3\n", {}, {.tokens = "16"}),
              ElementsAre(HasSubstr("are for a model's config.json")));
}

TEST(Workload, WeighsRowsByCountTimesDuration) {
  const std::vector<double> weights =
      WeightsOf(ParseWorkload("m,n,k,count\n4096,8192,4096,1\n8192,4096,4096,3\n8,8,8,0\n")->rows);
  EXPECT_DOUBLE_EQ(weights[1], 3 * weights[0]);
  EXPECT_GT(weights[0], 100 * weights[2]);
  EXPECT_GT(weights[2], 0);
}

TEST(Workload, ErrorsNameTheLineAndTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "the file is empty"},
      {"1,2,3\n", "no line names the columns m, n and k"},
      {"title\nm,n,k\n\n", "no problems follow the header on line 2"},
      {"m,n,k,M\n1,2,3,4\n", "line 1: two columns are named m"},
      {"m,n,k\r\n1,2,3\r\n\r\n1,,3\r\n", "line 4: n is empty"},
      {"m,n,k\n1,2\n", "line 2: k is empty"},
      {"m,n,k\n-1,2,3\n", "line 2: m: \"-1\" is not a size"},
      {"m;n;k\n1;4.096;3\n", "line 2: n: \"4.096\" is not a size"},
      {"m,n,k\n1,4,096,3\n", "line 2: \"3\" is past the header's 3 columns"},
      {"m,n,k,batch\n1,2,3,0\n", "line 2: batch: 0 is too small"},
      {"m,n,k,count\n1,2,3,many\n", "line 2: count: \"many\" is not a whole number"},
      {"name,m,n,k,dtype\n\"a\nb\",1,2,3,\nc,1,2,3,int3\n", "line 4: a_dtype: unknown type"},
      {"name,m,n,k\n\"a,1,2,3\n", "line 2: a quote is never closed"},
      {"m,n,k,scaling\n1,2,3,blok\n", "line 2: scaling: unknown mode \"blok\""},
      {"m,n,k,groups,layout\n1,2,3,8,rc\n", "line 2: layout: unknown layout"},
      {"m,n,k\n9..2,2,3\n", "line 2: m: \"9..2\" is not a range"},
      {"m,n,k,name\n1,2,3,caf\xE9\n", "line 2: the text is not UTF-8"},
      {"\xFF\xFEm", "line 1: the text is not UTF-8"},
      {std::string("{\0}\0", 4), "line 1: the text is not UTF-8"},
      {"m,n,k,name\n1,2,3,\xED\x9F\xBF\n1,2,3,\xED\xA0\xBD\n", "line 3: the text is not UTF-8"},
      {"m,n,k,b,batch\n1,2,3,4,5\n", "line 1: two columns are named batch"},
      {"m,n,k,bias\n1,2,3,maybe\n", "line 2: bias: \"maybe\" is neither True nor False"},
      {"m,n,k,bias,epilogue\n1,2,3,True,relu\n", "line 2: the row has both a bias and an epilogue"},
      {R"({"m": Infinity, "n": 2, "k": 3})", "m: \"Infinity\" is not a size"},
      {"[]", "the JSON holds no problems"},
      {"[{\"m\":1,\"n\":2,\"k\":3},\n{\"m\":1.5,\"n\":2,\"k\":3}]",
       "line 2: m: \"1.5\" is not a size"},
      {"[{\"m\":1,\"n\":2,\"k\":3},\n\n{\"m\" 1}]", "line 3: not valid JSON: syntax error"},
      {"[{\"m\":1,\"n\":2,\"k\":3},7]", "line 1: \"7\" stands where an object should"},
      {"{\"shapes\":[]}", "neither a problem's m nor a model's model_type"},
      {"Validator,PT_VERSION,2.6.0\n", "the TunableOp file lists no products"},
      {"[2026-01-01][cublasLt][1][Api][cublasLtCreate]\n", "CUBLASLT_LOG_LEVEL=2"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(Rows(text), ElementsAre(HasSubstr(error)));
}

TEST(Workload, FileErrorsNameTheFile) {
  EXPECT_EQ(ReadWorkload("/no/such.csv", {}).status(),
            absl::InvalidArgumentError("cannot read /no/such.csv: No such file or directory"));
  EXPECT_EQ(ReadWorkload("/", {}).status(),
            absl::InvalidArgumentError("cannot read /config.json: No such file or directory"));
  EXPECT_THAT(ReadWorkload("/dev/zero", {}).status().ToString(),
              HasSubstr("/dev/zero: more than 67,108,864 bytes"));
}

}  // namespace
}  // namespace hone::test
