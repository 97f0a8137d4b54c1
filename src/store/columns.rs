//! How ids and times are kept in columns.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};

use super::StopKind;
use crate::domain::{Address, LenderId, Moment, Person, RunnerId, Seq, SessionId, Time, TurnId};

macro_rules! stored_as_its_field {
    ($name:ident) => {
        impl ToSql for $name {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(to)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                FromSql::column_result(value).map($name)
            }
        }
    };
}

stored_as_its_field!(SessionId);
stored_as_its_field!(Seq);
stored_as_its_field!(TurnId);
stored_as_its_field!(RunnerId);
stored_as_its_field!(LenderId);
stored_as_its_field!(Person);
stored_as_its_field!(Time);
stored_as_its_field!(Moment);

impl ToSql for Address {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.to_string().into_sql(to)
    }
}

impl FromSql for Address {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl ToSql for StopKind {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        (*self as i64).into_sql(to)
    }
}

impl FromSql for StopKind {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        Ok(if value.as_i64()? == StopKind::Interrupt as i64 { StopKind::Interrupt } else { StopKind::Stop })
    }
}
