#include "server/fleet/record.h"

#include <gmock/gmock.h>

#include <random>

namespace hone::fleet {
namespace {

// A node's choices of one problem, changed as the catalog changes them.
struct Node {
  void Append(const v1::Choice& choice) {
    Note(choice, latest, name, page);
    latest = choice;
    sent.push_back(page.record());
  }

  void Choose(const std::string& config, int64_t unix_ms) {
    v1::Choice choice;
    choice.mutable_config()->set_text(config);
    choice.set_unix_ms(unix_ms);
    Append(choice);
  }

  void Change(bool pinned, bool revoked) {
    v1::Choice choice = latest;
    choice.set_pinned(pinned);
    choice.set_revoked(revoked);
    Append(choice);
  }

  void Hear(const Record& record) {
    Merge(record, *page.mutable_record());
    const Entry* const best = Best(page.record(), [](const Entry&) { return true; });
    latest = best == nullptr ? v1::Choice() : best->choice();
    latest.set_pinned(best != nullptr && IsPinned(*best));
  }

  std::string Served() const { return latest.config().text() + (latest.pinned() ? " pinned" : ""); }

  std::string name;
  Page page;
  v1::Choice latest;
  std::vector<Record> sent;
};

void Meet(Node& a, Node& b) {
  a.Hear(b.page.record());
  b.Hear(a.page.record());
  EXPECT_EQ(a.Served(), b.Served());
}

TEST(FleetRecord, WhatFollowsAChangeWinsWhateverTheClocksSay) {
  Node a = {"a"};
  Node b = {"b"};
  a.Choose("x", 9000);
  Meet(a, b);
  b.Choose("y", 1000);
  Meet(a, b);
  EXPECT_EQ(a.Served(), "y");
}

TEST(FleetRecord, RevocationsAndPinsOutrankChoicesMadeInIgnoranceOfThem) {
  Node a = {"a"};
  Node b = {"b"};
  a.Choose("x", 1000);
  a.Change(false, true);
  b.Choose("x", 2000);
  Meet(a, b);
  EXPECT_EQ(b.Served(), "");
  b.Choose("x", 3000);  // Forced.
  Meet(a, b);
  EXPECT_EQ(a.Served(), "x");
  a.Change(true, false);
  b.Choose("x", 4000);
  b.Choose("y", 5000);
  Meet(a, b);
  EXPECT_EQ(b.Served(), "x pinned");
}

TEST(FleetRecord, OneReleaseLetsGoOfRivalPins) {
  Node a = {"a"};
  Node b = {"b"};
  a.Choose("x", 1000);
  a.Change(true, false);
  b.Choose("y", 2000);
  b.Change(true, false);
  Meet(a, b);
  a.Change(false, false);
  Meet(a, b);
  EXPECT_EQ(b.Served(), "y");
}

TEST(FleetRecord, AnyOrderAndNumberOfDeliveriesEndsAlike) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::array<Node, 3> nodes = {{{"a"}, {"b"}, {"c"}}};
    for (int step = 0; step < 20; ++step) {
      Node& node = nodes[random() % 3];
      const unsigned action = random() % 6;
      if (action < 2) {
        node.Hear(nodes[random() % 3].page.record());
      } else if (action < 4 || !node.latest.has_config() || node.latest.revoked()) {
        node.Choose(std::string(1, static_cast<char>('x' + random() % 3)),
                    static_cast<int64_t>(random() % 5));
      } else {
        node.Change(!node.latest.pinned(), action == 5);
      }
    }
    std::vector<Record> messages;
    for (const Node& node : nodes) {
      for (int copy = 0; copy < 2; ++copy)
        messages.insert(messages.end(), node.sent.begin(), node.sent.end());
    }
    // The broker keeps only each node's last message.
    Node late;
    for (const Node& node : nodes) late.Hear(node.sent.empty() ? Record() : node.sent.back());
    for (Node& node : nodes) {
      std::ranges::shuffle(messages, random);
      for (const Record& message : messages) node.Hear(message);
      ASSERT_EQ(node.page.record().DebugString(), late.page.record().DebugString()) << seed;
    }
  }
}

}  // namespace
}  // namespace hone::fleet
