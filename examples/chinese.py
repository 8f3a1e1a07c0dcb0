"""Facts and documents in Chinese, with a multilingual encoder. Needs the `train` extra."""

from agentkit import Document, KnowledgeBase

kb = KnowledgeBase(encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
kb.add(
    [
        ("霸王别姬", "导演", "陈凯歌"),
        ("霸王别姬", "主演", "张国荣"),
        ("霸王别姬", "上映年份", 1993),
        ("红高粱", "导演", "张艺谋"),
        ("陈凯歌", "出生地", "北京"),
        ("张艺谋", "出生地", "西安"),
        Document("退票", "开场前一小时可以全额退款。"),
        Document("停车", "影院地下有免费车位。"),
    ]
)
for question in ["霸王别姬的演员是谁？", "红高粱的导演的出生地是哪个？", "Who directed 红高粱?"]:
    print(question, "→", kb.retrieve(question).answers[0])
print("买了票能把钱要回来吗？ →", kb.retrieve("买了票能把钱要回来吗？").passages[0].text)
