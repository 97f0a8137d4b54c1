//! How providers put each kind of fault. Patterns match [`Report::text`](super::Report), where
//! codes read as words and apostrophes are gone.

use super::{Pattern, pattern};

/// These quote a tool's own names, which may be any word below.
pub static BAD_SCHEMA: Pattern = pattern!(
    "invalid schema for (function|tool)|tools[.\\[][0-9]+\\]?\\.[a-z.]*(input schema|parameters|function declarations)\
     |(tool|function)s?.{0,40}(parameters|input).{0,40}not a valid.{0,30}schema|json schema conversion failed"
);

/// The request was sound, and the call that the model wrote was not.
pub static BAD_CALL: Pattern = pattern!(
    "tool use failed|tool call validation failed|malformed function call|failed to parse tool call|error parsing tool call"
);

/// whisper.cpp sends these with status 200.
pub static UNREADABLE_AUDIO: Pattern =
    pattern!("failed to read (audio data|wav file)|ffmpeg conversion failed|failed to execute ffmpeg");

pub static WRONG_REGION: Pattern =
    pattern!("location is not supported|unsupported country|not available in your (region|country)");

/// A 404 about the path, and not about something that the request names.
pub static NO_SUCH_ROUTE: Pattern = pattern!(
    "(^|; |404 |page |file |resource |route |path |url |endpoint |was )not found($|[.;:])\
     |cannot post|no route|route post|(invalid|unknown|unexpected) (request )?(url|path|route|endpoint)"
);

pub static PLAN_SPENT: Pattern = pattern!("subscription sharing usage limit exceeded");

pub static LONG_CONTEXT: Pattern = pattern!(
    "(extra usage|credits?|beta|subscription|tier).{0,60}(long|1m|extended) context\
     |(long|1m|extended) context.{0,60}(extra usage|credits|beta|subscription|tier|not (yet )?available)"
);

pub static CERTIFICATE: Pattern = pattern!(
    "certificate verif|cert verification|self signed cert|(local issuer|peer|ssl|first) certificate\
     |certificate (has expired|signed by unknown)|failed to verify certificate|x509:"
);

pub static REASONING_STATE: Pattern = pattern!(
    "thought signature|signature.{0,40}thinking|thinking.{0,40}signature|redacted thinking\
     |thinking blocks?.{0,60}(modified|must|cannot|invalid)|(start with|must contain|missing).{0,20}thinking\
     |thinking\\.thinking|\\.signature: |assistant message cannot (be|contain) thinking\
     |encrypted content.{0,200}(verified|decrypt|match|invalid)|(invalid|decrypt).{0,20}encrypted content\
     |(reasoning (content|details|text)|thinking).{0,60}(missing|passed back|be preserved)\
     |(missing|must (include|have|contain)).{0,20}reasoning (content|details|item)|required reasoning item\
     |type reasoning was provided without|item with id rs |reasoning item.{0,60}(not found|expired)"
);
pub static WANTS_SIGNED_CALLS: Pattern = pattern!("thought signature");
pub static WANTS_REASONING_BACK: Pattern = pattern!("reasoning content");

pub static CONTENT_POLICY: Pattern = pattern!(
    "content (management |safety |moderation )?(polic|filter)|content exists risk|policy violation\
     |usage (polic|guideline)|(safety|moderation) (system|reason|check|filter|polic|guideline|block|violation)\
     |(blocked|flagged|rejected|filtered|refused).{0,40}(safety|moderation|guardrail|harmful|abuse|risk)\
     |(input|prompt|content|request|message|output) (was|is|has been) flagged|flagged (as|for)\
     |(inappropriate|sensitive|unsafe|prohibited|harmful) (content|words|information)|high risk\
     |data ?inspection failed|(input|output) (new )?sensitive|cyber policy|prompt (was )?blocked\
     |guardrail (intervened|polic)|content (was |is )?(blocked|moderat)|responsible ai\
     |敏感|不安全|违规|内容安全|内容审核"
);

/// Outranks any mention of money in the same breath.
pub static BAD_KEY: Pattern = pattern!(
    "(invalid|incorrect|wrong|missing|expired|bad|malformed|no) (x |or missing |or expired )?\
     (api ?key|api token|access token|bearer token|auth credentials|authentication|credentials)\
     |(api ?key|access token|auth(orization)? token|oauth token|security token|credentials?|jwt)\
     .{0,40}(invalid|not valid|expired|revoked|incorrect|leaked|not found|missing)\
     |(account|organization).{0,30}(deactivated|banned|terminated)\
     |invalid subscription key|subscription sharing invalid user|令牌已过期|无效的令牌|身份验证失败|鉴权失败"
);

/// Outranks any mention of a rate.
pub static NO_MONEY: Pattern = pattern!(
    "(insufficient|not enough|no|out of|negative|zero|low) (account |available |remaining |user )?(balance|credit|funds)\
     |(balance|credits?|funds).{0,30}(too low|insufficient|depleted|exhausted|used up|not enough|run out)\
     |(more|any|all available|purchase|add|buy) credits?.{0,3}( |$).{0,30}(afford|yet|spending|continue|or fewer)\
     |requires more credits|can only afford|(included|monthly) credits|credits error|(out of|draws? from your) extra usage\
     |terminal quota|(spend(ing)?|billing|credit) (hard )?(limit|cap)|specified (workspace )?api usage limits\
     |budget.{0,20}exceeded|exceeded budget|over budget|key limit exceeded\
     |arrear|overdue|good standing|past due|delinquent|unpaid|payment required|positive balance\
     |billing (error|not active|disabled|to be enabled|account)|(enable|set up) billing|not active.{0,60}billing\
     |(plan|package|subscription|trial|free tier).{0,30}(has expired|is expired|ended|been exhausted)\
     |(requires|needs?) an? (paid |active |[a-z]+ )?(subscription|plan)|limit for (this|the) billing (cycle|period)\
     |余额|欠费|充值|额度不足|额度已用尽|套餐已到期"
);

/// A limit that fills again with time.
pub static TIMED_BUCKET: Pattern = pattern!(
    "(tokens?|requests?|calls?|models|model|project|user) (per|/) ?(min|sec|hour|day|week)|per (minute|second|hour)\
     |(^|[^a-z])(tpm|rpm|tpd|rpd|qps|itpm|otpm)([^a-z]|$)|(daily|hourly|weekly) .{0,20}(limit|quota|allocation)\
     |(limit|quota).{0,40}(will )?(resets?|refresh)|retry info|quota failure|quota exceeded for\
     |current quota.{0,300}resource exhausted|resource has been exhausted|allocated quota|throttling\
     |too many tokens, please wait"
);
pub static SPENT_FOR_THE_DAY: Pattern = pattern!("per day per|limit: 0([^0-9.]|$)");

pub static QUOTA_SPENT: Pattern = pattern!(
    "insufficient (user )?quota|exceeded (your )?current quota|payment method|top up|recharge\
     |quota.{0,15}(used up|not enough)|(purchase|buy) (more )?credits"
);

pub static BUSY: Pattern = pattern!(
    "overload|(at|over|no|out of|insufficient|maximum) capacity|capacity (exceeded|exhausted|constraint|limit)\
     |(high|heavy) (demand|traffic|load)|(server|service|system|model|engine)s? (is |are )?(too |currently |very )?busy\
     |subscription sharing usage unavailable|too busy|queue (is )?(full|exceeded)|loading model|model is (currently |still )?loading|model not ready|service unavailable error\
     |no (slots?|healthy upstream|available (server|worker|instance))|insufficient system resource\
     |繁忙|负载|访问量过大|拥挤"
);

pub static HEAVY_PAYLOAD: Pattern = pattern!(
    "(payload|entity|body|image|file|content|request)( size)? (that )?(is |was )?too (large|big)|too many images\
     |string with maximum length [0-9]{6}\
     |(payload|body|request|image|file|message) size.{0,40}(exceed|limit|larger)|exceeds the maximum size\
     |(image|payload|body).{0,60}(exceed|larger than).{0,50}(mb|bytes|pixels|size)|too much media\
     |exceeded limit on max bytes|request buffer limit|buffer the request body|too many total text bytes|at most [0-9]+ image|max(imum)? (number of|of [0-9]+) images"
);

pub static ONE_IMAGE: Pattern = pattern!("image (size |dimensions? )?(is |was )?(too|exceeds?|larger)");

pub static OVERFLOW: Pattern = pattern!(
    "context ?(length|window|size|limit)? (has been |is |was )?(exceed|overflow|full|too)\
     |(exceed|longer than|greater than|larger than|beyond|over|fit).{0,60}(context|max model len|model length|max seq|sequence length)\
     |maximum (context|prompt|input|sequence) (length|size|tokens)|overflows\
     |(prompt|input|messages?|conversation|context|history)( length| tokens?)? (is |are |was )?too (long|large)\
     |too (large|long) for (the |this |requested )?model|too many (input |prompt )?tokens|tokens limit reached\
     |(prompt|input|total)( message)?( token)? (length|count|tokens?).{0,40}(exceed|longer)|(prompt|input) exceeds\
     |cannot truncate prompt|token limit exceeded|maximum number of input tokens\
     |exceeds? (the )?(model token limit|max message tokens|maximum number of tokens)|exceeded model token limit\
     |range of input length|reduce the length of|inputs must have less than|inputs tokens \\+ max new tokens\
     |max tokens must be at least 1, got|超长|过长|上下文.{0,12}(超|限)|超[出过].{0,12}(长度|上下文)"
);

pub static THROTTLED: Pattern = pattern!(
    "rate ?limit|too many (concurrent )?requests|throttl|resource exhausted|usage limit|slow down\
     |concurren(t|cy).{0,30}(limit|exceed)|high (concurrency|frequency)|request limit|限流|频率|并发|速率"
);

pub static COME_BACK: Pattern = pattern!("retry|try again|reset|rate limit|too many");

pub static UNKNOWN_FIELD: Pattern = pattern!(
    "(unsupported|unknown|unrecognized|unexpected) (parameter|params|field|name|key|request argument|value|property)\
     |extra (inputs|fields) (are )?not permitted|extra forbidden|property .{0,80}is unsupported|additional properties"
);
pub static TOOLS_FIELD: Pattern =
    pattern!("(parameter|params?|field|name|argument supplied):? tools([^.\\[a-z]|$)|body; tools;");

pub static MISSING_ABILITY: Pattern = pattern!(
    "(not|doesnt|dont|cannot) support.{0,30}(tool|function|image|vision|multi ?modal|chat|thinking|system)\
     |(tools?|tool use|tool calling|function calling|images?|image (input|url)s?|vision|multi ?modal|developer instruction)\
     ( is| are)? (not|only) (currently |yet )?(supported|enabled|available)\
     |no endpoints found|not a (multi ?modal|vision|chat|vlm)|unknown variant image|enable auto tool choice\
     |messages\\.content\\.type|missing data required for image|requires? (the )?jinja|only supported in v1/|(not supported|not accessible) (in|via|by) .{0,30}(v1/|endpoint)\
     |does not work with the specified model|不支持.{0,8}(图|工具|函数)"
);

pub static NO_SUCH_MODEL: Pattern = pattern!(
    "(^|[^a-z])(model|deployment)s?[^;]{0,100}(not found([^ ]|$| [^t])|not exist|doesnt exist|decommission|deprecated|retired\
     |no longer (available|supported)|not available|end of (its )?life)|model (is )?not supported|(^|[:;.] )model( [^ ]+){1,4} is not supported\
     |(unknown|invalid|unsupported|no such|not a valid) model|model (identifier|id|name) is invalid\
     |(not|dont) have access to (the |this )?model|not allowed to access model|no models? loaded\
     |no allowed providers|non serverless|not found error.{0,20}model:|model:.{0,80}not found error\
     |on demand throughput|模型不存在"
);

/// The key works, but not for this model. No wait changes that, whatever the status says.
pub static NOT_ENTITLED: Pattern = pattern!(
    "(plan|subscription|tier) does not (yet )?include|not (included )?in (your |the )?(current )?plan\
     |is only available (on|to|for|via) |must be verified to (use|stream|generate)|no available channel\
     |subscription sharing (user not eligible|unsupported capability)|no endpoints (found|available) matching your"
);

/// Faults of the request that some servers send as a 500, where no retry can help.
pub static MALFORMED: Pattern = pattern!(
    "must alternate|system role not supported|jinja|chat template|system message must be\
     |failed to parse (messages|tools)|invalid (message|tool|function) (format|schema|role)"
);

pub static NOT_ALLOWED: Pattern = pattern!(
    "unauthori[sz]ed|unauthenticated|authenticat(ion|e).{0,10}(error|fail|required)|permission (denied|error)\
     |access denied|invalid token|token (has |is )?expired|login fail\
     |(organization|account|key|project|workspace).{0,40}(disabled|deactivated|suspended|banned|restricted|blocked)\
     |location is not supported|unsupported country|only authorized for"
);

pub static TIMED_OUT: Pattern = pattern!("timed? ?out|deadline (exceeded|expired)|took too long|超时");

pub static CUT_OFF: Pattern = pattern!(
    "disconnect|connection (was )?(reset|closed|lost|aborted|terminated|broken)|network error|socket hang up\
     |stream.{0,20}(ended|closed|interrupted|terminated|aborted|read error)|unexpected eof|premature\
     |incomplete chunked|peer closed|broken pipe|econnreset|payload is not completed"
);

pub static CALLERS_FAULT: Pattern =
    pattern!("invalid (request|param|argument|prompt)|bad request|validation");
