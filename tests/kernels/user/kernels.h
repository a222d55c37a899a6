#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include "hone/user/kernel.pb.h"

namespace hone::user {

template <typename Message = Kernel>
Message FromText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

}  // namespace hone::user
